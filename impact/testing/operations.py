"""What can be done with a request's tests, from plain values. The API, the pages and the command all come here."""

from collections.abc import Mapping
from typing import Any

from accounts.access import Actor
from accounts.errors import BadInput
from accounts.models import User
from impact.actions import results
from impact.models import ChangeRequest

Said = Mapping[str, Any]


def find(number: int | None, commit: str) -> ChangeRequest:
    if number is None:
        return results.request_at(commit)
    if request := ChangeRequest.objects.filter(pk=number).first():
        return request
    raise BadInput(f"There is no request #{number}.")


def report(actor: Actor, request: ChangeRequest, said: Said) -> int:
    return results.report(actor, request, said["file"], _tested(said), said.get("kind", ""), said.get("assets", ()))


def collect(actor: Actor, request: ChangeRequest, said: Said) -> int:
    return results.collect(actor, request, _tested(said))


def record(actor: User, request: ChangeRequest, said: Said) -> None:
    statement = results.Statement._make(said.get(name, "") for name in results.Statement._fields)
    results.record(actor, request, statement, _tested(said))


def waive(actor: User, request: ChangeRequest, said: Said) -> None:
    results.waive(actor, request, said.get("kind", ""), said.get("assets", ()), said.get("reason", ""), _tested(said))


def _tested(said: Said) -> results.Tested:
    return results.Tested._make(said.get(name, "") for name in results.Tested._fields)
