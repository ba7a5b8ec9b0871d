"""Facets and quality results, as people read them."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from lineage.readers.openlineage import facets, stories
from lineage.readers.openlineage.stories import Story

_SECRET_KEY = re.compile(r"passw|secret|token|credential|(?:access|api|private|account)[._-]?key", re.I)
_SECRET_IN_TEXT = re.compile(r"(://[^/:@\s]*:)[^/@\s]+(?=@)|((?:password|pwd|secret|token)=)[^&;\s]+", re.I)
_HIDDEN = "(hidden)"
_LONGEST_FACET = 20_000


class Check(NamedTuple):
    dataset: str
    assertion: facets.Assertion


def shown_facets(standing: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Each as indented JSON. Producers pass on their settings, passwords included, and those are not shown."""
    texts = ((name, json.dumps(redacted(body), indent=2, ensure_ascii=False)) for name, body in standing.items())
    return [(name, text if len(text) <= _LONGEST_FACET else f"{text[:_LONGEST_FACET]}\n…") for name, text in texts]


def redacted(value: Any) -> Any:
    if isinstance(value, dict):
        # Environment variables come as pairs of a name and a value.
        is_secret_pair = "value" in value and _SECRET_KEY.search(str(value.get("name") or value.get("key") or ""))
        return {
            key: _HIDDEN if _SECRET_KEY.search(key) or (is_secret_pair and key == "value") else redacted(each)
            for key, each in value.items()
        }
    if isinstance(value, list):
        return [redacted(each) for each in value]
    return without_secrets(value) if isinstance(value, str) else value


def without_secrets(text: str) -> str:
    return _SECRET_IN_TEXT.sub(lambda match: (match[1] or match[2]) + _HIDDEN, text)


def checks_in(story: Story | None) -> list[Check]:
    """The failed ones first."""
    return sorted(_checks(story), key=lambda check: check.assertion.success) if story else []


def _checks(story: Story) -> Iterator[Check]:
    seen = set()
    for _, name, its in (*stories.datasets_in(story, "inputs"), *stories.datasets_in(story, "outputs")):
        found = facets.Assertions.among(its)
        for each in found.assertions if found else ():
            if (key := (name, each.model_dump_json())) not in seen:
                seen.add(key)
                yield Check(name, each)


def row_count(dataset_facets: Mapping[str, Any]) -> int | None:
    bodies = (dataset_facets.get(key) for key in ("outputStatistics", "inputStatistics", "dataQualityMetrics"))
    counts = (body.get("rowCount") for body in bodies if isinstance(body, dict))
    return next((count for count in counts if isinstance(count, int)), None)
