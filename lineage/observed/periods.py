"""When each thing that a job's runs showed began and ended, whatever order the runs came in."""

from bisect import bisect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

_DAYS_TO_RECUR = 3
_CALLS_TO_RECUR = 100


class Sighting(NamedTuple):
    started_at: datetime
    last_at: datetime
    footprint: str
    """Its digest, which unlike an id sorts the same in any order of arrival."""
    code: str
    revision: str
    is_whole: bool
    times: int
    """How many good runs it stands for."""


@dataclass
class Period:
    start: datetime
    revision: str
    last_seen: datetime
    code: str = ""
    count: int = 0
    end: datetime | None = None


def recurs(moments: Iterable[datetime], undated_calls: int) -> bool:
    """Whether a SELECT is part of the architecture, rather than someone having a look."""
    return len({moment.date() for moment in moments}) >= _DAYS_TO_RECUR or undated_calls >= _CALLS_TO_RECUR


def with_stand_ins(sightings: Sequence[Sighting], pairs: Mapping[str, Set[object]]) -> Iterator[Sighting]:
    """A run that is under way or failed tells less than a whole one of the same code, so it counts as that one."""
    wholes = sorted(each for each in sightings if each.is_whole)
    for each in sightings:
        near = each if each.is_whole or not wholes else wholes[max(bisect(wholes, each) - 1, 0)]
        tells_less = each.code in ("", near.code) and pairs[each.footprint] <= pairs[near.footprint]
        yield each._replace(footprint=near.footprint, code=near.code) if tells_less else each


def periods(
    sightings: Iterable[Sighting], shown: Mapping[str, Collection[str]], is_endless: Callable[[str], bool]
) -> list[tuple[str, Period]]:
    """Something ends when the job's code has changed and a later whole run lacks it. A failure never ends anything."""
    current: dict[str, Period] = {}
    ended: list[tuple[str, Period]] = []
    for (footprint, code), group in groupby(sorted(sightings), lambda each: (each.footprint, each.code)):
        streak, items = list(group), shown[footprint]
        wholes = [each.started_at for each in streak if each.is_whole] if code else []
        for item in [item for item in current if item not in items and not is_endless(item)] if wholes else ():
            period = current[item]
            later = next((start for start in wholes if start >= period.last_seen), None)
            if later and period.code not in ("", code):
                period.end = later
                ended.append((item, current.pop(item)))
        last_seen, count = max(each.last_at for each in streak), sum(each.times for each in streak)
        for item in items:
            period = current.setdefault(item, Period(streak[0].started_at, streak[0].revision, last_seen))
            period.last_seen, period.code = max(period.last_seen, last_seen), code or period.code
            period.count += count
    return [*ended, *current.items()]
