"""What code and people have said of assets' descriptions, classes and permitted uses."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from django.db.models import Q

from accounts.access import actor_name
from lineage import governance, models
from lineage.batch import Clause
from lineage.governance import Field, Ruling, Stated, Voice
from lineage.store.nodes import StoredNodes
from lineage.vocabulary import AssetKey

_SAYS_SOMETHING = Q(attributes__has_any_keys=["governance", "column_tags"]) | ~Q(tags=[])


class GovernedNodes(StoredNodes):
    def joins_into(self, keys: Collection[AssetKey]) -> Mapping[AssetKey, Sequence[Clause]]:
        stored = self.rows(models.Process).filter(target__in=self.under_any_name(self.ids_of(keys))).order_by("name")
        found = ((pk, Clause(*each)) for pk, clauses in stored.values_list("target_id", "clauses") for each in clauses)
        return self._by_asset(list(dict.fromkeys((pk, clause) for pk, clause in found if clause.kind == "join")))

    def stated(self, keys: Collection[AssetKey]) -> Mapping[AssetKey, Sequence[Stated]]:
        """Every source has its say here, also one whose version of the asset loses to another's."""
        scope, found = self.under_any_name(self.ids_of(keys)), []
        settings = models.Setting.objects.filter(asset__in=scope, field__in=governance.SETTABLE).order_by("-set_at")
        for pk, column, field, value, by in settings.values_list("asset_id", "column", "field", "value", "set_by"):
            voice = Voice.UNSIGNED if by == actor_name(None) else Voice.STEWARD
            found.append((pk, Stated(column, Field(field), value, voice, by)))
        current = self.rows(models.AssetVersion).filter(_SAYS_SOMETHING, asset__in=scope).order_by("project", "pk")
        for pk, tags, attributes in current.values_list("asset_id", "tags", "attributes"):
            found += [(pk, each) for each in governance.declared(tags, attributes)]
        once: list[tuple[int, Stated]] = []
        ended = Q(valid_to__lte=self.at) if self.at else Q(valid_to__isnull=False)
        earlier = models.AssetVersion.objects.filter(ended, _SAYS_SOMETHING, environment=self.environment)
        for pk, tags, attributes in earlier.filter(asset__in=scope).values_list("asset_id", "tags", "attributes"):
            said = (each for each in governance.declared(tags, attributes) if each.field in governance.PROTECTIVE)
            once += [(pk, each._replace(voice=Voice.EARLIER_CODE, by=f"once {each.origin}")) for each in said]
        left = self._left_behind([*found, *once])
        levels = [(pk, each) for pk, each in once if each.field == Field.SENSITIVITY]
        return self._by_asset(list(dict.fromkeys((*found, *levels, *left))))

    def _left_behind(self, said: Sequence[tuple[int, Stated]]) -> Iterator[tuple[int, Stated]]:
        """A column that came as a classified one went may be that one, renamed."""
        said = [(pk, each) for pk, each in said if each.column and each.field in governance.PROTECTIVE]
        keys = self.keys_of({pk for pk, _ in said})
        nodes = self.nodes(set(keys.values()))
        present = {key: {each.name.lower() for each in node.asset.columns} for key, node in nodes.items()}
        lost = [(pk, each) for pk, each in said if keys[pk] in nodes and each.column.lower() not in present[keys[pk]]]
        shapes: dict[tuple[AssetKey, int | None], list[set[str]]] = defaultdict(list)
        versions = models.AssetVersion.objects.filter(environment=self.environment, retracted_at=None)
        versions = versions.filter(asset__in=self.under_any_name({pk for pk, _ in lost})).order_by("valid_from", "pk")
        for pk, project, columns in versions.values_list("asset_id", "project_id", "columns") if lost else ():
            shapes[self.keys_of([pk])[pk], project].append({name.lower() for name, *_ in columns})
        for pk, each in lost:
            names = {each.column.lower()}
            for before, after in (
                pair for (key, _), its in shapes.items() if key == keys[pk] for pair in pairwise(its)
            ):
                names |= after - before if names & (before - after) else set()
            origin = f"once said of {each.column}, whose place it took"
            yield from (
                (pk, Stated(name, *each[1:3], Voice.EARLIER_CODE, origin)) for name in sorted(names & present[keys[pk]])
            )

    def rulings(self, keys: Collection[AssetKey]) -> Mapping[AssetKey, Sequence[Ruling]]:
        scope = self.under_any_name(self.ids_of(keys))
        stored = models.Ruling.objects.filter(environment=self.environment, asset__in=scope).order_by("decided_at")
        rows = stored.values_list("asset_id", "column", "field", "basis", "decided_by", "is_confirmed")
        return self._by_asset([(row[0], Ruling(row[1], Field(row[2]), *row[3:])) for row in rows])

    def tightenings(self) -> Sequence[tuple[str, str, str]]:
        return list(models.Tightening.objects.values_list("transformation", "field", "outcome"))

    def _by_asset(self, found: Sequence[tuple[int, Any]]) -> dict[AssetKey, list[Any]]:
        keys, by_asset = self.keys_of({pk for pk, _ in found}), defaultdict(list)
        for pk, each in found:
            by_asset[keys[pk]].append(each)
        return dict(by_asset)
