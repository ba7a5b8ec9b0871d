"""Tables that a file lists by their columns alone, under the names that the graph has for them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from accounts.errors import BadInput
from lineage.batch import Asset
from lineage.names import leaf_of, listing
from lineage.readers.collector import Context, may_be_same
from lineage.sql.dialects import find_dialect
from lineage.vocabulary import AssetKey, AssetKind

UNREAD = "unread"
"""An attribute: for the table and each column, all that the file says and its reader has no meaning for."""


class Place(NamedTuple):
    database: str
    schema: str
    table: str

    def __str__(self) -> str:
        return ".".join(filter(None, self))


class Known(NamedTuple):
    key: AssetKey
    stored: Asset | None
    dialect: str

    @property
    def label(self) -> str:
        return self.stored.label if self.stored else ""

    def spelling(self, columns: Sequence[str]) -> dict[str, str]:
        """Letter case counts only between two columns that differ in nothing else."""
        stored = {each.name.lower(): each.name for each in self.stored.columns} if self.stored else {}
        fold = find_dialect(self.dialect).fold if self.stored else str
        counts = Counter(name.lower() for name in columns)
        return {
            name: name if counts[name.lower()] > 1 else stored.get(name.lower()) or fold(name.lower())
            for name in columns
        }


def known(places: Iterable[Place], context: Context, dialect: str) -> dict[Place, Known]:
    """A lone database that the graph does not know is left out of the names, so a copy compares with its original."""
    places = list(places)
    stored = {place: _stored(str(place), context) for place in places}
    is_lone = len({place.database for place in places}) == 1
    names = {place: str(place._replace(database="") if is_lone else place) for place in places}
    if is_lone and not any(stored.values()):
        stored = {place: _stored(name, context) for place, name in names.items()}
    counts = Counter(name.lower() for name in names.values())
    found: dict[Place, Known] = {}
    taken: dict[AssetKey, Place] = {}
    for place, name in names.items():
        asset, is_twin = stored[place], counts[name.lower()] > 1
        if asset and is_twin and not may_be_same(name, asset.key.name):
            asset = None
        key = asset.key if asset else AssetKey(context.namespace, name if is_twin else name.lower())
        if taken.setdefault(key, place) != place:
            raise BadInput(f"Both {taken[key]} and {place} could be {key.name}. Leave one of them out.")
        own = asset and asset.attributes.get("dialect")
        found[place] = Known(key, asset, find_dialect(own or context.dialect or dialect or "ansi").name)
    return found


def _stored(name: str, context: Context) -> Asset | None:
    """Unlike a name in SQL, this one has no default schema to settle a doubt."""
    alike = [
        each
        for each in context.elsewhere.called(leaf_of(name))
        if each.key.kind == AssetKind.DATASET and may_be_same(name.lower(), each.key.name.lower())
    ]
    alike = [each for each in alike if each.key.namespace == context.namespace] or alike
    alike = (
        [each for each in alike if each.key.name == name]
        or [each for each in alike if each.key.name.lower() == name.lower()]
        or alike
    )
    if len(alike) > 1:
        candidates = listing(sorted(each.key.full_reference for each in alike))
        raise BadInput(f"{name} could be any of: {candidates}. Give its schema and database, or --namespace.")
    return alike[0] if alike else None
