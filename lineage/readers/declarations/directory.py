"""The catalog, with a declarations file's own assets in front of it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from lineage.batch import Asset
from lineage.names import leaf_of
from lineage.readers.collector import Collector
from lineage.vocabulary import AssetKey


class WithDeclared:
    def __init__(self, collector: Collector) -> None:
        self.elsewhere, self._assets = collector.context.elsewhere, collector.assets
        self._own: dict[str, list[AssetKey]] = defaultdict(list)
        for key in collector.assets:
            self._own[leaf_of(key.name)].append(key)

    def called(self, leaf: str) -> Sequence[Asset]:
        found = {asset.key: asset for asset in self.elsewhere.called(leaf)}
        for own in (self._assets[key] for key in self._own.get(leaf, ())):
            if own.key not in found or (own.defined and not found[own.key].complete):
                found[own.key] = own
        return list(found.values())

    def aliased(self, alias: str) -> Sequence[Asset]:
        return [each for asset in self.elsewhere.aliased(alias) for each in self._called_like(asset.key)]

    def leaves(self) -> Iterable[str]:
        return [*self.elsewhere.leaves(), *self._own]

    def known_elsewhere(self, key: AssetKey) -> Asset | None:
        return next((each for each in self.elsewhere.called(leaf_of(key.name)) if each.key == key), None)

    def _called_like(self, key: AssetKey) -> list[Asset]:
        return [each for each in self.called(leaf_of(key.name)) if each.key == key]
