"""An incident's assessment as its page and its record show it."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from impact.incidents import sentences
from impact.rules.assessment import Assessment
from lineage.gap_reasons import grouped
from lineage.vocabulary import AssetKind

_CARDS, _ROWS_DRAWN, _MOST_LABELS = 20, 30, 5
_STEPS = [timedelta(minutes=minutes) for minutes in (1, 5, 15, 60, 180, 360, 720, 1440)]
_Json = dict[str, Any]


def shown(about: Mapping[str, Any], assessment: Assessment, whole: bool = False) -> _Json:
    findings = [each | {"window": sentences.window(each["exposure"])} for each in assessment["findings"]]
    hit = [each for each in findings if each["exposure"]["from"]]
    # What people and programs look at comes first, and the tables on the way are folded.
    outputs = [each for each in hit if whole or each["kind"] != AssetKind.DATASET or each["final"]]
    cards = outputs if whole else outputs[:_CARDS]
    on_cards = {id(each) for each in cards}
    spared = [each for each in findings if not each["exposure"]["from"]]
    drawn = [*cards, *spared[: _CARDS // 4], *(each for each in hit if id(each) not in on_cards)][:_ROWS_DRAWN]
    return {
        "about": about,
        "env": about["environment"],
        "assessment": assessment,
        "cause": assessment["changes"][0],
        "cards": cards,
        "folded": [each for each in hit if id(each) not in on_cards],
        "spared": spared,
        "gaps": grouped(assessment["gaps"]),
        "picture": _picture(about, assessment["changes"][0], drawn) | {"hidden": len(findings) - len(drawn)},
    }


def _picture(about: Mapping[str, Any], cause: _Json, findings: list[_Json]) -> _Json:
    """Places are percentages of the width."""
    began = datetime.fromisoformat(about["began_at"])
    now = datetime.fromisoformat(about["closed_at"]) if about["closed_at"] else timezone.now()
    ends = [each["exposure"]["until"] for each in (cause, *findings) if each["exposure"]["from"]]
    last = max((datetime.fromisoformat(each) if each else now for each in ends), default=now)
    length = max(last - began, _STEPS[0])
    left, right = began - length * 0.05, min(last + length * 0.1, max(now, began + length))

    def at(moment: datetime | str | None) -> float:
        moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment or right
        return round(100 * (min(moment, right) - left) / (right - left), 2)

    def row(item: _Json) -> _Json:
        exposure = item["exposure"]
        # The sure bars are drawn last, over any guess.
        spans = sorted(exposure["spans"], key=lambda span: span["is_sure"])
        is_guess = exposure["is_estimate"] and all(span["is_sure"] for span in spans)
        return {
            "item": item,
            "window": sentences.window(exposure),
            "bars": [
                {
                    "x": (x := at(s["from"])),
                    "width": round(max(at(s["until"]) - x, 0.5), 2),
                    "is_sure": s["is_sure"] and not is_guess,
                }
                for s in spans
            ],
            "runs": [
                run | {"x": at(run["at"])}
                for run in exposure["runs"]
                if left <= datetime.fromisoformat(run["at"]) <= right
            ],
        }

    ordered = sorted(
        findings, key=lambda each: (not each["exposure"]["from"], each["exposure"]["from"] or "", len(each["path"]))
    )
    return {
        "rows": [row(each) for each in (cause, *ordered)],
        "labels": [{"x": at(moment), "text": text} for moment, text in _labels(left, right) if 4 < at(moment) < 96],
        "fixed": about["fixed_at"] and at(about["fixed_at"]),
    }


def _labels(left: datetime, right: datetime) -> list[tuple[datetime, str]]:
    least, day = (right - left) / _MOST_LABELS, _STEPS[-1]
    step = next((each for each in _STEPS if each >= least), day * -(-least // day))
    midnight = left.replace(hour=0, minute=0, second=0, microsecond=0)
    first = midnight + step * ((left - midnight) // step + 1)
    moments = (first + step * count for count in range(_MOST_LABELS + 1))
    return [
        (each, f"{each:%H:%M}" if each.hour or each.minute else f"{each.day} {each:%b}")
        for each in moments
        if each < right
    ]
