"""A YAML file of consumers, and the columns that each uses, to a Batch."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from accounts.errors import BadInput
from lineage import names
from lineage.batch import Asset, Batch, Column, Edge, Gap, Meaning, Owner, Tally
from lineage.gap_reasons import GapReason
from lineage.readers.collector import Collector, Context
from lineage.readers.files import InputFile
from lineage.vocabulary import AssetKey, AssetKind, Coverage, Criticality, Role, Transformation

MAX_BYTES = 2 * 1024 * 1024
_COUNTS_REPEATS = ("sum", "count", "avg", "median")


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)


class Use(_Strict):
    column: str
    aggregate: Annotated[
        Literal["sum", "count", "count_distinct", "avg", "median", "min", "max"] | None,
        BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value),
    ] = None
    name: str = Field("", alias="as")
    values: list[str] = []


_Uses = list[Annotated[Use, BeforeValidator(lambda value: {"column": value} if isinstance(value, str) else value)]]


class Declaration(_Strict):
    name: str = Field(min_length=1, max_length=200)
    kind: str
    title: str = ""
    description: str = ""
    owner: str = ""
    criticality: str = ""
    url: str = ""
    tags: list[str] = []
    uses: _Uses = []
    filters: _Uses = []


class Document(_Strict):
    project: str = ""
    assets: list[Declaration] = Field(min_length=1)


class Loaded(NamedTuple):
    file: InputFile
    document: Document

    @property
    def project_name(self) -> str:
        return self.document.project


def load(files: list[InputFile]) -> Loaded:
    if len(files) != 1:
        raise BadInput("Declarations are imported one file at a time.")
    return Loaded(files[0], _parse(files[0]))


def read(loaded: Loaded, context: Context) -> Batch:
    (file, document), collector = loaded, Collector(context)
    declared = []
    for declaration in document.assets:
        try:
            declared.append((_declare(declaration, file.name, collector), declaration))
        except BadInput as error:
            raise BadInput(f"{file.name}, {declaration.name}: {error}") from None
    for key, declaration in declared:
        try:
            _connect(key, declaration, file.name, collector)
        except BadInput as error:
            raise BadInput(f"{file.name}, {declaration.name}: {error}") from None
    return collector.batch()


def _parse(file: InputFile) -> Document:
    if len(file.content) > MAX_BYTES:
        raise BadInput(f"{file.name} is larger than the {MAX_BYTES // 2**20} MB that a declarations file may be.")
    try:
        # The base loader leaves every scalar as written, so the codes `no` and `01` stay what they are.
        loaded: Any = YAML(typ="base", pure=True).load(file.text)
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" on line {mark.line + 1}" if mark else ""
        raise BadInput(f"{file.name} is not valid YAML: {getattr(error, 'problem', 'unreadable')}{place}.") from None
    if not isinstance(loaded, dict | list):
        raise BadInput(f"{file.name} is not a declarations file: it should hold a list under 'assets'.")
    try:
        return Document.model_validate({"assets": loaded} if isinstance(loaded, list) else loaded)
    except ValidationError as error:
        first = error.errors()[0]
        place = " > ".join(f"entry {part + 1}" if isinstance(part, int) else part for part in first["loc"])
        problem = "is not a known key" if first["type"] == "extra_forbidden" else f"is wrong: {first['msg'].lower()}"
        raise BadInput(f"{file.name}: '{place}' {'is missing' if first['type'] == 'missing' else problem}.") from None


def _declare(declaration: Declaration, path: str, collector: Collector) -> AssetKey:
    kind = AssetKind.parse(declaration.kind)
    if kind == AssetKind.COLUMN:
        raise BadInput("A column is declared through the asset that uses it.")
    key = collector.key(declaration.name, kind)
    if kind == AssetKind.DATASET:
        key = names.find(f"dataset:{declaration.name}", collector.context.elsewhere).asset.key
    if key in collector.assets:
        raise BadInput("It is declared twice.")
    owner = Owner(emails=(declaration.owner,)) if "@" in declaration.owner[1:] else Owner(declaration.owner)
    collector.add(
        Asset(
            key,
            label=declaration.title,
            defined=kind != AssetKind.DATASET,
            description=declaration.description,
            path=path,
            tags=tuple(declaration.tags),
            owner=owner if declaration.owner else None,
            criticality=declaration.criticality and Criticality.parse(declaration.criticality),
            attributes={"url": declaration.url} if declaration.url else {},
        )
    )
    return key


def _connect(target: AssetKey, declaration: Declaration, process: str, collector: Collector) -> None:
    directory = _WithDeclared(collector)
    by_source: dict[AssetKey, list[Edge]] = defaultdict(list)
    tallies: dict[AssetKey, list[Tally]] = defaultdict(list)
    wholes: set[AssetKey] = set()
    for use in (*declaration.uses, *declaration.filters):
        source, column = names.find(use.column, directory)
        if column is None:
            if use.aggregate or use.values:
                raise BadInput(f"'{use.column}' is a whole asset, but 'aggregate' and 'values' need a column.")
            wholes.add(source.key)
            by_source[source.key] += []
            continue
        # Which of a table's columns a use feeds is not declared, so it counts for all of them.
        filters = target.kind == AssetKind.DATASET or any(use is each for each in declaration.filters)
        edge = _edge(use, source.key, column, target, filters)._replace(process=process)
        by_source[source.key].append(edge)
        if edge.target_column and use.aggregate in _COUNTS_REPEATS:
            tallies[source.key].append(Tally(edge.target_column, edge.expression, counts_repeats=True))
    for key, edges in by_source.items():
        collector.edges += edges
        reads = Edge.opaque(key, target, process)
        if key in wholes and key.kind == AssetKind.DATASET:
            collector.gaps.append(Gap(target, GapReason.DATASET_LEVEL_ONLY, f"It depends on {key.name} as a whole."))
        else:
            values = [edge for edge in edges if edge.role == Role.VALUE]
            collapses = any(Transformation.AGGREGATES in edge.transformations for edge in values)
            reads = reads._replace(
                transformations=(Transformation.AGGREGATES,) if collapses else (),
                expression=", ".join(tally.expression for tally in tallies[key]),
                coverage=Coverage.COLUMN,
                meaning=Meaning(tallies=tuple(tallies[key]), collapses=collapses, whole=key in wholes),
            )
        collector.edges.append(reads)
    outputs = dict.fromkeys(edge.target_column for edges in by_source.values() for edge in edges if edge.target_column)
    collector.add(replace(collector.assets[target], columns=tuple(Column(name) for name in outputs)))


def _edge(use: Use, source: AssetKey, column: str, target: AssetKey, filters: bool) -> Edge:
    edge = Edge(source, column, target, None, Role.ROWS, coverage=Coverage.COLUMN, meaning=Meaning(tuple(use.values)))
    if filters:
        codes = ", ".join(f"'{value}'" for value in use.values)
        return edge._replace(
            transformations=(Transformation.FILTERS,), expression=f"{column} IN ({codes})" if codes else column
        )
    if use.aggregate:
        function = "COUNT(DISTINCT " if use.aggregate == "count_distinct" else f"{use.aggregate.upper()}("
        name = use.name or (target.name if target.kind == AssetKind.METRIC else column)
        step, expression = Transformation.AGGREGATES, f"{function}{column})"
    else:
        name, expression = use.name or column, column
        step = Transformation.PROJECTS if name == column else Transformation.RENAMES
    return edge._replace(role=Role.VALUE, target_column=name, transformations=(step,), expression=expression)


class _WithDeclared:
    """The catalog, with this file's own assets in front of it."""

    def __init__(self, collector: Collector) -> None:
        self.elsewhere = collector.context.elsewhere
        self.own = [asset for asset in collector.assets.values() if asset.defined]

    def called(self, leaf: str) -> Sequence[Asset]:
        own = [asset for asset in self.own if names.leaf_of(asset.key.name) == leaf]
        return list({asset.key: asset for asset in (*self.elsewhere.called(leaf), *own)}.values())

    def aliased(self, alias: str) -> Sequence[Asset]:
        return self.elsewhere.aliased(alias)

    def leaves(self) -> Iterable[str]:
        return [*self.elsewhere.leaves(), *(names.leaf_of(asset.key.name) for asset in self.own)]
