"""Which teams are asked about an assessment, and the digest that each one's decision is bound to."""

import hashlib
import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from impact.rules.assessment import SAFE, Assessment, Finding
from impact.rules.changes import Aspect, ChangeKind
from impact.rules.signals import Effect
from lineage.vocabulary import AssetKind, is_critical

_OF_A_CHANGE = ("kind", "namespace", "asset", "asset_kind", "column", "to")
_OF_A_FINDING = ("namespace", "asset", "kind", "columns", "effect", "technical", "criticality", "feeds_criticality")
_OF_A_HOP = ("source", "source_column", "target", "target_column", "transformations", "expression")


@dataclass
class Share:
    """One team's part of an assessment."""

    changes: dict[int, dict[str, Any]] = field(default_factory=dict)
    """The changes that reach the team, by their position in the request."""
    findings: list[Finding] = field(default_factory=list)
    owns_a_change: bool = False
    owned_levels: list[str | None] = field(default_factory=list)
    """The criticality of each changed asset that the team owns."""
    needs_steward: bool = False
    """A change lowers the protection of some data."""
    doubts: list[dict[str, Any]] = field(default_factory=list)
    is_told_instead: bool = False
    """It owns a change, but the author is one of its members."""

    @property
    def is_asked(self) -> bool:
        decides_as_owner = self.owns_a_change and not self.is_told_instead
        return decides_as_owner or self.needs_steward or any(map(_needs_a_decision, self.findings))

    @property
    def criticalities(self) -> list[str | None]:
        """Of what the team is asked about. A gap may hide anything, so it counts as unrated."""
        affected = (each["criticality"] for each in self.findings if _needs_a_decision(each))
        return [*self.owned_levels, *affected, *(None for _ in self.doubts[:1])]

    @property
    def digest(self) -> str:
        """Leaves out confidence, times and versions, so that a rebuild of the same logic reopens nothing."""
        parts = [
            *(
                [change[key] for key in _OF_A_CHANGE] + ([change["logic"]] if change.get("logic") else [])
                for change in self.changes.values()
            ),
            *(
                [finding[key] for key in _OF_A_FINDING] + [[hop[key] for key in _OF_A_HOP] for hop in finding["path"]]
                for finding in self.findings
            ),
            *([gap["asset"], gap["reason"]] for gap in self.doubts),
            *(["lowers", change["lowers"]] for change in self.changes.values() if change.get("lowers")),
            *([each["asset"], each["violations"]] for each in self.findings if each.get("violations")),
        ]
        return hashlib.sha256("\n".join(sorted({json.dumps(part) for part in parts})).encode()).hexdigest()


def passes_by_itself(assessment: Assessment) -> bool:
    return bool(assessment["verdict"] == SAFE and assessment["only_adds"])


def shares(assessment: Assessment, fallback: str) -> dict[str, Share]:
    by_team: dict[str, Share] = defaultdict(Share)
    changes = assessment["changes"]
    for position, change in enumerate(changes):
        if not _is_new_table(change):
            _own(by_team[change["owner"] or fallback], position, assessment)
        if change.get("lowers"):
            by_team[fallback].changes[position], by_team[fallback].needs_steward = change, True
    for finding in assessment["findings"]:
        share = by_team[finding["owner"] or fallback]
        share.findings.append(finding)
        share.changes.update({position: changes[position] for position in finding["changes"]})
    # A new table is no task for anyone, unless the request would otherwise wait with nobody to decide on it.
    if not passes_by_itself(assessment) and not any(share.is_asked for share in by_team.values()):
        for position, change in enumerate(changes):
            _own(by_team[change["owner"] or fallback], position, assessment)
    for team in by_team.keys() & assessment.get("told_instead", ()):
        by_team[team].is_told_instead = True
    return dict(by_team)


def need_not_decide(assessment: Assessment, fallback: str) -> set[str]:
    """Return the teams that are told instead of asked if the author is one of their members.

    There are none unless the owners of the changed assets are the only ones to ask.
    """
    by_team = {} if passes_by_itself(assessment) else shares(assessment, fallback)
    # A model's own tests are no consumer whose owner would have to hear of it.
    if any(_needs_a_decision(each) and not _is_a_passing_test(each) for each in assessment["findings"]):
        return set()
    if any(share.doubts or share.needs_steward for share in by_team.values()):
        return set()
    giving_away = {
        each["owner"] or fallback for each in assessment["changes"] if each.get("aspect") == Aspect.OWNERSHIP
    }
    owners = {team for team, share in by_team.items() if share.owns_a_change}
    return {team for team in owners - giving_away if not any(map(is_critical, by_team[team].owned_levels))}


def _own(share: Share, position: int, assessment: Assessment) -> None:
    change = assessment["changes"][position]
    share.changes[position], share.owns_a_change = change, True
    share.owned_levels.append(change.get("criticality"))
    share.doubts += [
        gap
        for gap in assessment["gaps"]
        if gap["unbounded"] or (gap["category"] == "analysis" and gap["asset"] == change["asset"])
    ]


def _is_new_table(change: dict[str, Any]) -> bool:
    return change["kind"] == ChangeKind.ADD and not change["column"]


def _needs_a_decision(finding: Finding) -> bool:
    return finding["effect"] != Effect.STALLS or is_critical(finding["criticality"])


def _is_a_passing_test(finding: Finding) -> bool:
    return bool(finding["kind"] == AssetKind.TEST and finding["effect"] == Effect.CHANGES)
