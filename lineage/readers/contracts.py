"""Contracts in the Open Data Contract Standard, v3.0 to v3.2."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from accounts.errors import BadInput
from lineage import governance
from lineage.batch import Asset, Batch, Column
from lineage.readers import shapes
from lineage.readers.collector import Context, with_keys
from lineage.readers.declarations.loading import MAX_BYTES
from lineage.readers.declarations.yaml_tree import Tree
from lineage.readers.files import InputFile
from lineage.readers.shapes import Known, Place
from lineage.sql.dialects import find_dialect
from lineage.vocabulary import Sensitivity

_UNITS = {"d": "days", "y": "years", "yr": "years"}
_RETENTION = ("retention", "re")
_LEVELS = list(Sensitivity)


class _Part(BaseModel, extra="allow"):
    @property
    def unread(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class _Check(_Part):
    metric: str = ""
    rule: str = ""
    """What v3.0 calls the metric."""
    arguments: dict[str, Any] = {}
    validValues: list[str] = []
    mustBe: str = ""

    def forbids(self, *metrics: str) -> bool:
        return (self.metric or self.rule) in metrics and self.mustBe == "0"

    @property
    def is_understood(self) -> bool:
        has_codes = self.validValues or (self.listed("validValues") and self.mustBe in ("", "0"))
        return bool(has_codes) or self.forbids("duplicateValues", "duplicateCount", "nullValues")

    def listed(self, argument: str) -> list[str]:
        values = self.arguments.get(argument)
        return [str(each) for each in values] if isinstance(values, list) else []


class _Code(BaseModel):
    value: str


class _Element(_Part):
    name: str = ""
    physicalName: str = ""
    physicalType: str = ""
    logicalType: str = ""
    deprecated: bool = False
    quality: list[_Check] = []
    properties: list["_Named"] = []

    @property
    def physical(self) -> str:
        return self.physicalName or self.name

    @property
    def unread(self) -> dict[str, Any]:
        checks = (each.model_dump(exclude_defaults=True) for each in self.quality if not each.is_understood)
        logical = {"logicalType": self.logicalType.lower()} if self.physicalType else {}
        return super().unread | logical | {"quality": _by_content(checks)}


class _Property(_Element):
    primaryKey: bool = False
    primaryKeyPosition: int = -1
    required: bool = False
    unique: bool = False
    classification: str = ""
    enum: list[_Code | str] = []
    items: "_Property | None" = None
    map: dict[str, "_Property"] = {}

    @property
    def codes(self) -> list[str]:
        checked = (code for each in self.quality for code in (*each.validValues, *each.listed("validValues")))
        return sorted({each if isinstance(each, str) else each.value for each in self.enum} or set(checked))

    @property
    def is_unique(self) -> bool:
        return self.unique or any(each.forbids("duplicateValues", "duplicateCount") for each in self.quality)

    def promises(self) -> Iterator[str]:
        if self.required or self.primaryKey or any(each.forbids("nullValues") for each in self.quality):
            yield "not null"
        if self.is_unique:
            yield "unique"
        if self.codes:
            yield "accepted values"
        if self.classification and self.classification.lower() not in _LEVELS:
            # All classes that Weir cannot rank count as the highest, so a move between two would not show.
            yield f"classified {self.classification.lower()}"

    def inner(self, path: str = "") -> Iterator[tuple[str, "_Property"]]:
        parts: list[tuple[str, _Property]] = [(f"{path}.{each.physical.lower()}", each) for each in self.properties]
        parts += [(f"{path}[]", self.items)] if self.items else []
        for name, part in (*parts, *((f"{path}[{name}]", each) for name, each in self.map.items())):
            yield name, part
            yield from part.inner(name)


class _Named(_Property):
    name: Annotated[str, Field(min_length=1)]


class _Object(_Element):
    name: Annotated[str, Field(min_length=1)]
    dataGranularityDescription: str = ""


class _Server(_Part):
    type: str = ""
    environment: str = ""
    database: str = ""
    catalog: str = ""
    project: str = ""
    dataset: str = ""
    schema_name: str = Field("", alias="schema")


class _Level(_Part):
    property: str = ""
    value: Any = ""
    unit: str = ""
    element: str = ""


class _Contract(_Part):
    objects: list[_Object] = Field(alias="schema")
    servers: list[_Server] = []
    slaProperties: list[_Level] = []
    slaDefaultElement: str = ""

    @property
    def unread(self) -> dict[str, Any]:
        levels = (each for each in self.slaProperties if each.property.lower() not in _RETENTION)
        servers, promised = ((each.model_dump(exclude_defaults=True) for each in its) for its in (self.servers, levels))
        return super().unread | {"servers": _by_content(servers), "slaProperties": _by_content(promised)}


def _by_content(items: Iterable[dict[str, Any]]) -> dict[str, bool]:
    """Return a list as a mapping, so that neither its order nor its items' descriptions count."""
    said = (
        {name: value for name, value in item.items() if name not in ("description", "id", "name")} for item in items
    )
    return {json.dumps(each, sort_keys=True, default=str): True for each in said}


def read(files: list[InputFile], context: Context) -> Batch:
    assets: dict[object, Asset] = {}
    for file in files:
        contract = _load(file)
        live = (each for each in contract.servers if each.environment.lower().startswith("prod"))
        server = next(live, None) or min(contract.servers, key=repr, default=_Server.model_validate({}))
        dialect = ""
        with suppress(BadInput):
            dialect = find_dialect(server.type).name if server.type else ""
        places = [_place(each, server) for each in contract.objects]
        known = shapes.known(places, context, dialect)
        for place, table in zip(places, contract.objects, strict=True):
            asset = _asset(table, known[place], contract, file.name)
            if assets.setdefault(asset.key, asset) is not asset:
                raise BadInput(f"{file.name} describes {place}, which {assets[asset.key].path} has described already.")
    return Batch(tuple(assets.values()))


def _load(file: InputFile) -> _Contract:
    if len(file.content) > MAX_BYTES:
        raise BadInput(f"{file.name} is larger than the {MAX_BYTES // 2**20} MB that a contract may be.")
    tree = Tree(file)
    written = tree.value if isinstance(tree.value, dict) else {}
    version = str(written.get("apiVersion") or ("v2" if "quantumName" in written else ""))
    if not version:
        raise BadInput(f"{file.name} is not an Open Data Contract Standard contract: it has no apiVersion.")
    if not re.fullmatch(r"v?3\.[012](\.\d+)?", version):
        raise BadInput(f"{file.name} has the apiVersion {version[:40]}. Weir reads contracts of v3.0 to v3.2.")
    try:
        return _Contract.model_validate(written)
    except ValidationError as error:
        first = error.errors()[0]
    key = next(part for part in reversed(first["loc"]) if isinstance(part, str) and not part.startswith("_"))
    problem = "is missing" if first["type"] == "missing" else f"is wrong: {first['msg'].partition(' or instance')[0]}"
    raise BadInput(f"{tree.where(first['loc'])}: '{key}' {problem}.")


def _place(table: _Object, server: _Server) -> Place:
    around = [server.database or server.catalog or server.project, server.schema_name or server.dataset]
    written = table.physical.rsplit(".", 2)
    return Place(*around[: 3 - len(written)], *written)


def _retention(contract: _Contract, table: _Object) -> str:
    """An element is `object`, `object.property`, or several of those."""
    for level in contract.slaProperties:
        elements = [each.strip().lower() for each in (level.element or contract.slaDefaultElement).split(",")]
        names = (f"{table.name.lower()}.", f"{table.physical.lower()}.")
        applies = len(contract.objects) == 1 or any(not each or f"{each}.".startswith(names) for each in elements)
        if level.property.lower() in _RETENTION and applies:
            return f"{level.value} {_UNITS.get(level.unit.lower(), level.unit)}".strip()
    return ""


def _asset(table: _Object, known: Known, contract: _Contract, path: str) -> Asset:
    spelt = known.spelling([each.physical for each in table.properties])
    if len(spelt) < len(table.properties):
        raise BadInput(f"{path}: {table.name} has two properties of one name.")
    own = {spelt[each.physical]: each for each in table.properties}
    said = {name: _governance(each) for name, each in own.items()}
    said[governance.WHOLE] = governance.from_meta({"retention": _retention(contract, table)})
    attributes = {
        "dialect": known.dialect,
        "is_ordered": True,
        "contract": {name: each.physicalType for name, each in own.items() if each.physicalType},
        "constraints": [f"{name}: {promise}" for name, each in own.items() for promise in each.promises()],
        "governance": {name: values for name, values in said.items() if values},
        "logical_types": {name: each.logicalType.lower() for name, each in own.items() if each.logicalType},
        "nested": {name: dict(_nested(each)) for name, each in own.items()},
        "deprecated": [name for name, each in {governance.WHOLE: table, **own}.items() if each.deprecated],
        shapes.UNREAD: {governance.WHOLE: table.unread | {"contract": contract.unread}}
        | {name: each.unread for name, each in own.items()}
        | {name + path: part.unread for name, each in own.items() for path, part in each.inner()},
        "granularity": " ".join(table.dataGranularityDescription.split()),
    }
    columns = tuple(Column(name, each.physicalType) for name, each in own.items())
    asset = Asset(known.key, known.label, columns, complete=True, path=path, attributes=attributes)
    primary = sorted((name for name in own if own[name].primaryKey), key=lambda name: own[name].primaryKeyPosition)
    called = {each.name: name for name, each in own.items()}
    together = (each.listed("properties") for each in table.quality if each.forbids("duplicateValues"))
    keys = [primary, *([name] for name in own if own[name].is_unique)]
    keys += ([called.get(name, name) for name in key] for key in together)
    return with_keys(asset, [key for key in keys if key])


def _nested(column: _Property) -> Iterator[tuple[str, list[str]]]:
    """Lineage ends at the column, so its fields are promises about that."""
    for path, part in column.inner():
        kinds = ("".join(each.lower().split()) for each in (part.logicalType, part.physicalType))
        yield path, [*filter(None, (*kinds, ", ".join(part.codes))), *part.promises()]


def _governance(column: _Property) -> dict[str, str]:
    """A column is as sensitive as its most sensitive field."""
    said = governance.from_meta({"codes": column.codes})
    parts = (column, *(part for _, part in column.inner()))
    classes = sorted({each.classification.lower() for each in parts} - {""})
    for name in sorted(classes, key=lambda name: _LEVELS.index(Sensitivity(name)) if name in _LEVELS else len(_LEVELS)):
        said |= governance.from_meta({"sensitivity": name})
    return said
