"""SQL files, in any order, to a Batch."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

from sqlglot import exp

from accounts.errors import BadInput
from lineage.batch import Asset, Batch, Column, Gap
from lineage.gap_reasons import GapReason
from lineage.readers.collector import Collector, Context, in_dependency_order
from lineage.readers.files import InputFile
from lineage.sql.analyser import Analyser, describe
from lineage.sql.dialects import Dialect, find_dialect
from lineage.sql.ledger import Table
from lineage.sql.parsing import parse_script
from lineage.sql.statements import Plan, Purpose, defined_columns, plan, primary_key
from lineage.vocabulary import AssetKey, AssetKind

_Step = tuple[str, Plan]
_ORDER = (Purpose.DEFINE, Purpose.BUILD, Purpose.ALTER)


class Scripts(NamedTuple):
    files: list[InputFile]
    project_name: str = ""


def load(files: list[InputFile]) -> Scripts:
    return Scripts(files)


def read(scripts: Scripts, context: Context) -> Batch:
    files = scripts.files
    if not context.dialect:
        raise BadInput("SQL files need a dialect, such as postgres, snowflake or bigquery.")
    dialect = find_dialect(context.dialect)
    planned = [(file.name, plan(each, dialect)) for file in sorted(files) for each in parse_script(file.text, dialect)]
    _refuse_if_not_sql(files, planned, dialect)
    collector = Collector(context)
    steps = _steps_by_target([step for step in planned if step[1].purpose != Purpose.NOTHING], collector)
    parents = {
        key: [collector.key(collector.table(parts, key.name).name) for _, each in its for parts in each.sources]
        for key, its in steps.items()
    }
    for done, key in enumerate(in_dependency_order(parents), 1):
        for path, each in sorted(steps[key], key=lambda step: (*_ORDER, step[1].purpose).index(step[1].purpose)):
            _apply(each, path, key, collector, dialect)
        context.progress(done, len(steps))
    return collector.batch()


def _refuse_if_not_sql(files: list[InputFile], planned: list[_Step], dialect: Dialect) -> None:
    if not planned:
        raise BadInput(f"There is no SQL statement in {', '.join(file.name for file in files[:3])}.")
    if all(each.reason == GapReason.PARSE_FAILURE for _, each in planned):
        path, first = planned[0]
        raise BadInput(f"Nothing here parses as {dialect.name} SQL. {describe(first, path)}")


def _steps_by_target(planned: list[_Step], collector: Collector) -> dict[AssetKey, list[_Step]]:
    """Registers every table, those created first, so that all spellings of one agree."""
    creates = (Purpose.DEFINE, Purpose.BUILD)
    for path, each in planned:
        if each.target and (each.purpose in creates or each.statement.text[:6].upper() == "CREATE"):
            tree = each.statement.tree
            kind = "view" if isinstance(tree, exp.Create) and tree.kind == "VIEW" else "table"
            attributes = {"type": kind, "dialect": find_dialect(collector.context.dialect).name}
            collector.add(Asset(collector.key(".".join(each.target)), path=path, attributes=attributes))
    named = {parts: None for _, each in planned for parts in (each.target, *each.sources) if parts}
    for parts in sorted(named, key=len, reverse=True):
        table = collector.table(parts)
        if collector.key(table.name) not in collector.assets:
            collector.add(Asset(collector.key(table.name), defined=False))

    stems = Counter(PurePosixPath(path).stem for path in {path for path, each in planned if not each.target})
    steps: dict[AssetKey, list[_Step]] = defaultdict(list)
    for path, each in planned:
        if each.target:
            table = collector.table(each.target)
            if table.lookalikes:
                detail = f"{path} writes {table.name}, which could be any of: {', '.join(table.lookalikes)}."
                collector.gaps.append(Gap(collector.key(table.name), GapReason.AMBIGUOUS_TABLE, detail, True))
            steps[collector.key(table.name)].append((path, each))
            continue
        file = PurePosixPath(path)
        name = file.stem if stems[file.stem] == 1 else str(file.with_suffix(""))
        is_query = each.purpose == Purpose.QUERY or each.statement.text.upper().startswith(("SELECT", "WITH"))
        key = collector.key(name, AssetKind.REPORT if is_query else AssetKind.PROCESS)
        collector.add(Asset(key, path=path, attributes={"type": "query" if is_query else "script"}))
        steps[key].append((path, each))
    return steps


def _apply(step: Plan, path: str, key: AssetKey, collector: Collector, dialect: Dialect) -> None:
    asset = collector.assets[key]
    if step.purpose in (Purpose.DEFINE, Purpose.ALTER):
        columns = defined_columns(step, dialect, asset.columns)
        complete = asset.complete or (step.purpose == Purpose.DEFINE and bool(columns))
        collector.add(_with_grain(replace(asset, columns=columns, complete=complete), primary_key(step, dialect)))
        return
    builds = step.purpose == Purpose.BUILD
    lookup = partial(collector.table, builder_of=key.name if builds else "")
    existing = lookup(step.target) if step.target else Table(key.name)
    analysis = Analyser(dialect, lookup, key.namespace).analyse(step, key, path, existing)
    collector.add_analysis(analysis)
    if step.purpose == Purpose.OPAQUE and step.statement.text[:5].upper() == "ALTER":
        asset = replace(asset, complete=False)
    elif not asset.complete or builds:
        columns_by_name: dict[str, Column] = {each.name: each for each in (*analysis.columns, *asset.columns)}
        decides = builds or step.purpose == Purpose.QUERY
        asset = replace(asset, columns=tuple(columns_by_name.values()), complete=decides and analysis.complete)
    collector.add(_with_grain(replace(asset, path=asset.path or path), analysis.grain if builds else ()))


def _with_grain(asset: Asset, grain: tuple[str, ...]) -> Asset:
    return replace(asset, attributes={**asset.attributes, "grain": list(grain)}) if grain else asset
