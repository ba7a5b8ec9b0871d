"""Reads two folders of SQL into a pair of snapshots, with the edits between them."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from impact.diff.accounting import Edit, Rule, differences
from impact.diff.snapshot import SnapshotPair
from impact.diff.sql import drops, new_tables, postgres_views, statements, table_facts
from impact.diff.sql.reach import Reach
from impact.diff.statement_hash import tokens_of
from impact.rules.changes import ChangeKind
from lineage.batch import Asset
from lineage.names import leaf_of
from lineage.readers import sql
from lineage.readers.collector import Context
from lineage.readers.files import OTHER_FILES, InputFile
from lineage.readers.migrations import without_undoing
from lineage.sql.dialects import find_dialect
from lineage.sql.script.preparing import without_private_parts
from lineage.sql.surroundings.notes import Topic
from lineage.vocabulary import AssetKey, AssetKind

_FOR_PEOPLE = re.compile(
    r".*\.(md|rst|adoc|png|jpe?g|gif|svg|pdf|drawio)|(readme|licen[cs]e|changelog|notice)(\.txt)?|codeowners"
    r"|\.(git(ignore|attributes|keep)|editorconfig|sqlfluff(ignore)?|ds_store)",
    re.I,
)


def read_both(base: list[InputFile], head: list[InputFile], context: Context) -> SnapshotPair:
    old, new = (sql.load(files)._replace(is_trusted=True) for files in (base, head))
    before, was = sql.read_with_statements(old, context)
    after, now = sql.read_with_statements(new, replace(context, memos=before.memos))
    pair, dialect = SnapshotPair.of(before, after), find_dialect(context.dialect).name
    versions, reach = (statements.Version(was), statements.Version(now)), Reach([*was, *now], pair)
    changes, pair.cascading = drops.changes_of(old.files, new.files, before, after, context)
    pair.edits = [
        *(Edit(each.label, changes=[each]) for each in changes),
        *statements.edits(*versions, reach),
        *_options(pair),
        *new_tables.edits(pair),
        *_files_still_named(base, head, was, now),
        *(_respelt_tables(old.files, new.files, pair) if dialect == "bigquery" else ()),
        *(postgres_views.edits(pair, was, now) if dialect == "postgres" else ()),
    ]
    pair.not_inlined = {
        key
        for side in (pair.base, pair.head)
        for key, asset in side.assets.items()
        if any(table_facts.said(asset, Topic.OPTION))
    }
    pair.edits += _other_files(base, head, [*was, *now])
    pair.edits += _without_effect(old.files, new.files, {edit.path for edit in pair.edits})
    texts = [{each.name: each for each in files} for files in (old.files, new.files)]
    for edit in (
        each for each in pair.edits if not (each.rule or each.is_compared) and each.path in texts[0] | texts[1]
    ):
        # What is left over is in no table's own code, so its file is shown.
        shown = [without_private_parts(side[edit.path].text) if edit.path in side else "" for side in texts]
        keys = edit.assets or [AssetKey(context.namespace, edit.path, AssetKind.PROCESS)]
        pair.sources |= dict.fromkeys(keys, (shown[0], shown[1]))
    pair.altered = statements.altered_objects(*versions, reach)
    # An import takes a table's new name for a copy of it.
    renamed = [each for each in changes if each.kind == ChangeKind.RENAME and not each.column]
    pair.followers = {
        (each.asset, key) for each in renamed for key in pair.head.assets if leaf_of(key.name) == leaf_of(each.to)
    }
    return pair


def _options(pair: SnapshotPair) -> Iterator[Edit]:
    """Yield an edit for each table that differs in what its DDL says beyond columns, defaults and constraints."""
    for key in sorted({*pair.base.assets, *pair.head.assets}):
        sides = [side.assets.get(key) for side in (pair.base, pair.head)]
        was, now = ({*table_facts.said(asset or Asset(key), Topic.OPTION)} for asset in sides)
        kinds = [asset.attributes.get("type") for asset in sides if asset and asset.built]
        if len(set(kinds)) == 2:
            yield Edit(key.name, [key], kinds, why=f"it was a {kinds[0]}, and is now a {kinds[1]}")
        if was != now and (all(sides) or not any(asset and asset.built for asset in sides)):
            option = f"its option `{min(now - was or was - now)[:120]}`"
            yield Edit(option, [key], sorted(now), why=f"{option} is {'new' if now - was else 'gone'}")


def _files_still_named(
    base: list[InputFile], head: list[InputFile], was: list[sql.Statement], now: list[sql.Statement]
) -> Iterator[Edit]:
    """Yield an edit for each SQL file that is renamed or removed while a script or an include still runs it."""
    names = {PurePosixPath(each.name).name.lower() for each in head}
    others = json.loads(dict(head).get(OTHER_FILES, b"{}"))
    named = {name: path for path, said in others.items() if not _is_for_people(path) for name in said.split()[1:]}
    named |= {name: each.path for each in now for name in each.unit.calls}
    for path, _ in base:
        if (name := PurePosixPath(path).name.lower()) in named and name not in names:
            tables = {key for each in was if each.path == path for key in each.tables}
            yield Edit(path, tables, path=path, why=f"{named[name]} still names {path}, which is gone")


def _respelt_tables(base: list[InputFile], head: list[InputFile], pair: SnapshotPair) -> Iterator[Edit]:
    """Yield an edit for each table that a file now spells in other letter case. To BigQuery that is another table."""
    before = {each.name: each for each in base}
    for file in (each for each in head if before.get(each.name, each) != each):
        was, now = (
            {*re.findall(r"\w+", " ".join(tokens_of(its.text, "bigquery")))} for its in (before[file.name], file)
        )
        respelt = {word.lower() for word in now - was} & {word.lower() for word in was - now}
        for key in (key for key in pair.base.assets if leaf_of(key.name) in respelt):
            yield Edit(
                file.name, [key], sorted(now - was), file.name, why=f"{file.name} spells it in other letter case"
            )


def _is_for_people(path: str) -> bool:
    return bool(_FOR_PEOPLE.fullmatch(PurePosixPath(path).name))


def _other_files(base: list[InputFile], head: list[InputFile], of_both: list[sql.Statement]) -> Iterator[Edit]:
    was, now = (json.loads(dict(side).get(OTHER_FILES, b"{}")) for side in (base, head))
    for (path,), _, content in differences(was, now):
        name = PurePosixPath(path).name
        naming = [each for each in of_both if name.lower() in each.unit.text.lower()]
        rule = Rule.DOCUMENTATION if _is_for_people(path) and not any(each.tables for each in naming) else None
        yield Edit(f"the file {path}", {key for each in naming for key in each.tables}, content, path, rule)


def _without_effect(base: list[InputFile], head: list[InputFile], accounted: set[str]) -> Iterator[Edit]:
    """Yield the SQL files that differ although none of their statements that run do."""
    run = {each.name for side in (base, head) for each in without_undoing(side)}
    for (path,), _, _ in differences(dict(base), dict(head)):
        if path not in accounted:
            yield Edit(path, rule=Rule.LAYOUT if path in run else Rule.UNUSED)
