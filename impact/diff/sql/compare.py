"""Reads two folders of SQL into a pair of snapshots, with the edits between them."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from impact.diff.accounting import Edit, Rule, differences
from impact.diff.snapshot import SnapshotPair
from impact.diff.sql import drops, statements, table_facts
from impact.diff.sql.reach import Reach
from impact.rules.changes import ChangeKind
from lineage.batch import Asset
from lineage.names import leaf_of
from lineage.readers import sql
from lineage.readers.collector import Context
from lineage.readers.files import OTHER_FILES, InputFile
from lineage.readers.migrations import without_undoing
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
    pair = SnapshotPair.of(before, after)
    versions, reach = (statements.Version(was), statements.Version(now)), Reach([*was, *now], pair)
    changes, pair.cascading = drops.changes_of(old.files, new.files, before, after, context)
    pair.edits = [
        *(Edit(each.label, changes=[each]) for each in changes),
        *statements.edits(*versions, reach),
        *_options(pair),
    ]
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
        if was != now and (all(sides) or not any(asset and asset.built for asset in sides)):
            yield Edit(f"`{min(now - was or was - now)[:120]}`", [key], sorted(now))


def _other_files(base: list[InputFile], head: list[InputFile], of_both: list[sql.Statement]) -> Iterator[Edit]:
    was, now = (json.loads(dict(side).get(OTHER_FILES, b"{}")) for side in (base, head))
    for (path,), _, content in differences(was, now):
        name = PurePosixPath(path).name
        naming = [each for each in of_both if name.lower() in each.unit.text.lower()]
        rule = Rule.DOCUMENTATION if _FOR_PEOPLE.fullmatch(name) and not any(each.tables for each in naming) else None
        yield Edit(f"the file {path}", {key for each in naming for key in each.tables}, content, path, rule)


def _without_effect(base: list[InputFile], head: list[InputFile], accounted: set[str]) -> Iterator[Edit]:
    """Yield the SQL files that differ although none of their statements that run do."""
    run = {each.name for side in (base, head) for each in without_undoing(side)}
    for (path,), _, _ in differences(dict(base), dict(head)):
        if path not in accounted:
            yield Edit(path, rule=Rule.LAYOUT if path in run else Rule.UNUSED)
