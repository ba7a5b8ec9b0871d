"""A declaration as an asset: who owns it, and the attributes of its kind."""

from collections.abc import Mapping
from typing import Any

from accounts.errors import BadInput
from lineage import governance, names
from lineage.batch import Asset, Column, Owner
from lineage.readers.collector import Collector
from lineage.readers.declarations import format
from lineage.readers.declarations.references import PARTS, Part
from lineage.sql.outline import Reference
from lineage.vocabulary import AssetKey, AssetKind

_NOT_ATTRIBUTES = {*format.Declaration.model_fields, *PARTS, "columns", "outputs", "contract"} - {"url", "job"}


def described(said: format.Declaration, path: str, collector: Collector) -> Asset:
    """As it is known before anything that it names is looked up."""
    key = _key(said, collector)
    own = [Column(each.name, each.type, each.description) for each in _own_columns(said)]
    if len({column.name.lower() for column in own}) < len(own):
        raise BadInput("It lists one column twice.")
    is_new_dataset = key.kind == AssetKind.DATASET and bool(own)
    owner = Owner(emails=(said.owner,)) if "@" in said.owner[1:] else Owner(" ".join(said.owner.split()))
    return Asset(
        key,
        label=said.title,
        columns=tuple(own),
        complete=is_new_dataset,
        defined=is_new_dataset or key.kind != AssetKind.DATASET,
        description=said.description,
        path=path,
        tags=tuple(said.tags),
        owner=owner if said.owner else None,
        criticality=said.criticality or "",
        attributes={name: value for name, value in said if value and name not in _NOT_ATTRIBUTES} | _governance(said),
    )


def _governance(said: format.Declaration) -> dict[str, Any]:
    parts = {governance.WHOLE: said, **{each.name: each for each in _own_columns(said)}}
    found = {name: governance.from_meta(dict(part)) for name, part in parts.items()}
    found[governance.WHOLE].pop(governance.Field.UNIT, None)
    return {"governance": {name: values for name, values in found.items() if values}} if any(found.values()) else {}


def _own_columns(said: format.Declaration) -> list[format.OwnColumn]:
    if isinstance(said, format.Dataset):
        return said.columns
    return said.outputs if isinstance(said, format.AiModel) else []


def _key(said: format.Declaration, collector: Collector) -> AssetKey:
    if not said.name.isprintable() or "::" in said.name:
        raise BadInput("A name is one line, without '::'. --namespace sets the namespace.")
    key, elsewhere = collector.key(said.name, AssetKind(said.kind)), collector.context.elsewhere
    if not isinstance(said, format.Dataset):
        # It may add to an exposure or a metric that dbt spells in another letter case.
        known = (each.key for each in elsewhere.called(names.leaf_of(said.name)) if each.defined)
        return next((each for each in known if each.full_reference.lower() == key.full_reference.lower()), key)
    if said.columns:
        # Another project may read the table under a longer name.
        key = collector.key(collector.resolve(Reference(tuple(said.name.split("."))))[0])
        if any(each.key == key and each.built and each.complete for each in elsewhere.called(names.leaf_of(key.name))):
            raise BadInput(f"Another import already gives the columns of {key.name}. Leave out 'columns'.")
        return key
    try:
        asset, column = names.find(f"{AssetKind.DATASET}:{said.name}", elsewhere)
    except BadInput as error:
        raise BadInput(f"{error} To declare a new dataset, list its 'columns'.") from None
    if column:
        raise BadInput(f"{said.name} is a column. Declare its dataset.")
    return asset.key


def definition(said: format.Declaration, shown: Mapping[Part, list[str]]) -> dict[str, Any]:
    """The attributes that name other assets, under the names that those were found by."""
    found: dict[str, Any] = {key: shown.get(part) for key, part in PARTS.items() if hasattr(said, key)}
    uses = found.pop("uses")
    found["time_dimension"] = "".join(found.get("time_dimension") or ())
    if isinstance(said, format.Metric):
        found["measures"] = uses
        found["aggregation"] = ", ".join(dict.fromkeys(filter(None, (each.aggregate for each in said.uses))))
    return {name: value for name, value in found.items() if value}
