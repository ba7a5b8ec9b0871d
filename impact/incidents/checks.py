"""The quality assertions that runs report."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet

from impact.rules.changes import ChangeKind
from lineage import models
from lineage.readers.openlineage import facets, stories
from lineage.vocabulary import AssetKey


class Checked(NamedTuple):
    run: int
    at: datetime
    key: AssetKey
    said: facets.Assertion

    @property
    def name(self) -> str:
        return name_of(self.said)

    @property
    def kind(self) -> ChangeKind:
        """What its failure suggests."""
        words = f"{self.said.name} {self.said.assertion}".lower()
        if "unique" in words or "row_count" in words:
            return ChangeKind.REGRAIN
        is_of_codes = "accepted_values" in words or "in_set" in words
        return ChangeKind.RECODE if is_of_codes and self.said.column else ChangeKind.REDEFINE


def name_of(said: facets.Assertion) -> str:
    return (said.name or said.assertion) + (f" on {said.column}" if said.column else "")


def checked_in(runs: QuerySet[models.Run], reported: Mapping[tuple[str, str], AssetKey]) -> Iterator[Checked]:
    """Oldest first. Within a run a failure comes first."""
    found = runs.filter(part="", story__icontains=facets.Assertions.KEY).order_by("last_at", "pk")
    for pk, at, story in found.values_list("pk", "last_at", "story").iterator(200):
        assert story
        its: dict[tuple[AssetKey, str], Checked] = {}
        for namespace, name, said in (*stories.datasets_in(story, "inputs"), *stories.datasets_in(story, "outputs")):
            if (key := reported.get((namespace, name))) and (facet := facets.Assertions.among(said)):
                for each in facet.assertions:
                    if not each.success or (key, name_of(each)) not in its:
                        its[key, name_of(each)] = Checked(pk, at, key, each)
        yield from sorted(its.values(), key=lambda each: each.said.success)
