"""A change request, and all that must have come of it."""

import secrets
from collections import Counter
from typing import Any

from benchmarks.faults.checking import same
from benchmarks.faults.receivers import Receiver
from benchmarks.faults.recovery import settle
from benchmarks.faults.stack import Stack

TEAMS = ("Finance", "Source")
BREAKING = {"kind": "drop", "asset": "orders.amount"}
HARMLESS = {"kind": "add", "asset": "orders.note"}


class Change:
    def __init__(self, stack: Stack, change: dict[str, str] = BREAKING, draft: bool = False) -> None:
        self._stack, self._title = stack, f"t{secrets.token_hex(4)}"
        self.id = stack.call("POST", "changes", json={"title": self._title, "changes": [change], "draft": draft})["id"]

    def read(self) -> Any:
        return self._stack.call("GET", f"changes/{self.id}")

    def submit(self) -> None:
        self._stack.call("POST", f"changes/{self.id}/submit")

    def reviews(self) -> dict[str, str]:
        return {review["team"]: review["state"] for review in self.read()["reviews"]}

    def approval(self, team: str) -> dict[str, str]:
        digest = next(review["digest"] for review in self.read()["reviews"] if review["team"] == team)
        return {"team": team, "decision": "approve", "digest": digest}

    def approve(self, team: str) -> None:
        self._stack.call("POST", f"changes/{self.id}/decisions", team, json=self.approval(team))

    def _records(self) -> int:
        return self._stack.database.count(f"impact_record WHERE request_id = {self.id}")

    def require_unanalysed(self) -> None:
        now = self.read()
        found = (now["state"], now["assessment"], now["reviews"], self._records())
        same(found, ("analysing", None, [], 0), "the state, assessment, reviews and records without an analysis")

    def finish(self, approved_by: tuple[str, ...] = ()) -> None:
        """The other teams approve. Then everyone must have been told of each step, and under one id."""
        expected = {team: "approved" if team in approved_by else "pending" for team in TEAMS}
        same(self.reviews(), expected, "the reviews")
        for team in TEAMS:
            if team not in approved_by:
                self.approve(team)
        settle(self._stack)
        same((self.read()["state"], self._records()), ("approved", 1), "the state and the number of records")
        mailed = {f"{name.lower()}@example.com": 1 for name in (*TEAMS, "admin")}
        same(self._heard(self._stack.mail), mailed, "the mail that arrived")
        posted = {"review.requested": 1, "review.decided": len(TEAMS), "request.outcome": 1}
        same(self._heard(self._stack.webhook), posted, "the webhooks that arrived")

    def _heard(self, receiver: Receiver) -> dict[str, int]:
        about = {
            each.id: each.topic
            for each in receiver.accepted
            if self._title in each.text or f"(#{self.id})" in each.text
        }
        return dict(Counter(about.values()))
