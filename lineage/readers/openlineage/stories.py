"""A run's story: its events folded into one. Folding is the same in any order, and twice is the same as once."""

import hashlib
import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from lineage.moments import sortable
from lineage.readers.openlineage import facets
from lineage.readers.openlineage.events import Dataset, Event
from lineage.vocabulary import RunState

Story = dict[str, Any]
Stamped = dict[str, list[Any]]
"""Each facet as [stamp, body]. The greatest stamp stands."""
_STATES = {
    "START": RunState.RUNNING,
    "RUNNING": RunState.RUNNING,
    "COMPLETE": RunState.COMPLETE,
    "ABORT": RunState.ABORTED,
    "FAIL": RunState.FAILED,
}
_NEVER_FINISH = ("STREAMING", "SERVICE")


def stamp_of(event: Event, at: datetime, digest: str) -> str:
    """Events of one moment go by their place in a run's life, then by their content."""
    place = list(_STATES).index(event.eventType) + 1 if event.eventType in _STATES else 0
    return f"{sortable(at)} {place} {digest[:8]}"


def keep_latest(kept: Stamped, given: Mapping[str, Any], stamp: str) -> None:
    for name, body in given.items():
        if body is not None and (name not in kept or kept[name][0] < stamp):
            kept[name] = [stamp, _without_provenance(body)]


def latest(*several: Stamped) -> Stamped:
    return dict(sorted((item for kept in several for item in kept.items()), key=lambda item: item[1][0]))


def _without_provenance(body: Any) -> Any:
    return (
        {key: each for key, each in body.items() if key not in ("_producer", "_schemaURL")}
        if isinstance(body, dict)
        else body
    )


def standing(kept: Stamped) -> dict[str, Any]:
    return {name: body for name, (_, body) in sorted(kept.items()) if not facets.is_deleted(body)}


def all_facets(dataset: Dataset) -> dict[str, Any]:
    return dataset.facets | dataset.inputFacets | dataset.outputFacets


def fold(story: Story | None, event: Event, at: datetime, stamp: str) -> Story:
    moment = sortable(at)
    story = story or {"first": moment, "last": moment, "state": None, "run": {}, "job": {}, "inputs": {}, "outputs": {}}
    story["first"], story["last"] = min(story["first"], moment), max(story["last"], moment)
    if state := _STATES.get(event.eventType or ""):
        # A run that has ended is never reopened.
        said = [state != RunState.RUNNING, stamp, state.value]
        story["state"] = max(story["state"] or said, said)
    keep_latest(story["run"], event.run.facets if event.run else {}, stamp)
    keep_latest(story["job"], event.job.facets if event.job else {}, stamp)
    for side, datasets in (("inputs", event.inputs), ("outputs", event.outputs)):
        for dataset in datasets:
            keep_latest(
                story[side].setdefault(json.dumps([dataset.namespace, dataset.name]), {}), all_facets(dataset), stamp
            )
    return story


def datasets_in(story: Story, side: str) -> list[tuple[str, str, dict[str, Any]]]:
    named = ((json.loads(key), kept) for key, kept in sorted(story[side].items()))
    return [(namespace, name, standing(kept)) for (namespace, name), kept in named]


def state_of(story: Story) -> RunState:
    return RunState(story["state"][2]) if story["state"] else RunState.UNKNOWN


def job_type(job_facets: Mapping[str, Any]) -> facets.JobType:
    return facets.JobType.among(job_facets) or facets.JobType()


def is_whole(story: Story) -> bool:
    state = state_of(story)
    streams = job_type(standing(story["job"])).processingType.upper() in _NEVER_FINISH
    return state == RunState.COMPLETE or (streams and state in (RunState.RUNNING, RunState.UNKNOWN))


def digest(value: Any) -> str:
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=16).hexdigest()
