"""The changes between two folders of SQL, or between a folder and its project's last import."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from impact.diff import cascades
from impact.diff.comparing import Hints
from impact.diff.definitions import change
from impact.diff.query_hash import digest
from impact.diff.readings import Readings
from impact.rules.changes import Aspect, Change, ChangeKind
from lineage.batch import Asset, Batch
from lineage.names import leaf_of
from lineage.readers import sql
from lineage.readers.collector import Context, may_be_same
from lineage.readers.files import InputFile
from lineage.readers.migrations import without_undoing
from lineage.readers.scripts import FILES, OBJECTS, is_imported
from lineage.sql.dialects import Dialect, find_dialect
from lineage.sql.script.parsing import parse_script
from lineage.sql.surroundings.notes import ATTRIBUTE, Topic
from lineage.vocabulary import AssetKey, AssetKind

_WORDS = ("drop", "alter")
_CASCADE = ("postgres", "redshift", "materialize", "risingwave")


class _End(NamedTuple):
    path: str
    text: str
    tree: exp.Expr
    is_made_again: bool
    """Its file also creates that table, or gives another its name."""


def read_both(base: list[InputFile], head: list[InputFile], context: Context) -> Readings:
    before = sql.read(sql.Scripts(base, is_trusted=True), context)
    return read_against(before, head, replace(context, memos=before.memos), base)


def read_against(before: Batch, head: list[InputFile], context: Context, base: Sequence[InputFile] = ()) -> Readings:
    after, dialect = sql.read(sql.Scripts(head, is_trusted=bool(base)), context), find_dialect(context.dialect)
    edited = [each for each in without_undoing(head) if not is_imported(each, context)]
    same = {each.content for each in head}
    former = [each for each in without_undoing(base) if each.content not in same]
    known = {end.text for each in former for end in _ends(each, dialect)}
    ending = [end for each in edited for end in _ends(each, dialect) if end.text not in known]
    lasting = (end.tree for end in ending if not end.is_made_again)
    changes = [each for statement in lasting for each in _changes(statement, before, after, context, dialect)]
    # An import does not tell what an edited file dropped all along.
    edited_since = set() if base else {each.path for each in before.assets}
    new = (end for end in ending if end.path not in edited_since)
    cascading = {key: end.path for end in new for key in _cascading(end, before, context, dialect)}
    changes += cascades.left_behind(cascading, before, after)
    if edited and FILES not in context.memos:
        changes += _not_kept(before, after, {each.name for each in edited})
    altered = {
        name: after.memos[OBJECTS].get(name, "")
        for name, was in context.memos.get(OBJECTS, {}).items()
        if after.memos[OBJECTS].get(name) != was
    }
    # An import takes a table's new name for a copy of it.
    followers = {
        (each.asset, asset.key)
        for each in changes
        if each.kind == ChangeKind.RENAME and not each.column
        for asset in after.assets
        if leaf_of(asset.key.name) == leaf_of(each.to)
    }
    return Readings(
        before, after, Hints(changes=changes, followers=followers, altered=altered, cascading=set(cascading))
    )


def _not_kept(before: Batch, after: Batch, edited: set[str]) -> Iterator[Change]:
    """An import by version 0.1 has no surroundings, so those that an edited file may bear on cannot be compared."""
    known = {each.key for each in before.assets}
    written = {each.target for each in after.processes if each.name in edited}
    for asset in (each for each in after.assets if each.key in known):
        said = asset.attributes.get(ATTRIBUTE, {})
        # A table may have lost its last default, and a statement its last condition.
        is_edited = asset.key in written or asset.path in edited
        if (is_edited and (said or asset.attributes.get("type") != "view")) or {Topic.USES, Topic.CODES} & said.keys():
            yield change(ChangeKind.REDEFINE, asset, aspect=Aspect.UNKNOWN, logic=digest(said))


def _ends(file: InputFile, dialect: Dialect) -> Iterator[_End]:
    """Statements that an import passes over, as it cannot know when they run. In a pull request they are new."""
    if not any(word in file.text.lower() for word in _WORDS):
        return
    trees = [each.tree for each in parse_script(file.text, dialect) if each.tree]
    making = (tree if isinstance(tree, exp.Create) else tree.find(exp.AlterRename) for tree in trees)
    made = {dialect.table_parts(table) for each in making if each and (table := each.find(exp.Table))}
    for tree in (each for each in trees if isinstance(each, exp.Drop | exp.Alter)):
        yield _End(file.name, dialect.text(tree), tree, dialect.table_parts(tree.find(exp.Table) or tree) in made)


def _cascading(end: _End, before: Batch, context: Context, dialect: Dialect) -> Iterator[AssetKey]:
    """What is dropped with the views on it, where that is not plain to see. Elsewhere CASCADE is about foreign keys."""
    if not (isinstance(end.tree, exp.Drop) and end.tree.args.get("cascade") and dialect.name in _CASCADE):
        return
    for name in filter(None, (".".join(dialect.table_parts(table)) for table in end.tree.find_all(exp.Table))):
        if end.tree.text("kind").upper() == "FUNCTION":
            yield from (asset.key for asset in cascades.calling(leaf_of(name), before))
        elif end.is_made_again:
            yield from (asset.key for asset in _called(name, before, context))


def _changes(statement: exp.Expr, before: Batch, after: Batch, context: Context, dialect: Dialect) -> Iterator[Change]:
    kind = statement.text("kind").upper()
    if isinstance(statement, exp.Drop) and kind == "SCHEMA":
        schemas = {(dialect.identifier(each.parts[-1]),) for each in statement.find_all(exp.Table)}
        inside = (each for each in before.assets if tuple(each.key.name.split(".")[-2:-1]) in schemas)
        yield from (change(ChangeKind.DROP, each) for each in inside if each.key.kind == AssetKind.DATASET)
    tables = list(statement.find_all(exp.Table)) if isinstance(statement, exp.Drop) else [statement.this]
    for name in filter(None, (".".join(dialect.table_parts(table)) for table in tables)):
        for asset in _called(name, before, context) if kind.endswith(("TABLE", "VIEW")) else ():
            if isinstance(statement, exp.Drop):
                yield change(ChangeKind.DROP, asset)
            elif rename := statement.find(exp.AlterRename):
                yield change(ChangeKind.RENAME, asset, to=rename.this.name)
            elif not any(each.key == asset.key and each.complete and each.built for each in after.assets):
                yield from _altered(statement, asset, dialect)


def _altered(statement: exp.Expr, asset: Asset, dialect: Dialect) -> Iterator[Change]:
    """Of a table whose DDL is not in the folder."""
    for action in statement.args.get("actions") or ():
        if isinstance(action, exp.Drop) and action.text("kind").upper() == "COLUMN":
            yield from (
                change(ChangeKind.DROP, asset, dialect.identifier(each)) for each in action.find_all(exp.Column)
            )
        elif isinstance(action, exp.RenameColumn):
            yield change(
                ChangeKind.RENAME, asset, dialect.identifier(action.this), dialect.identifier(action.args["to"])
            )
        elif isinstance(action, exp.ColumnDef):
            yield change(ChangeKind.ADD, asset, dialect.identifier(action.this))
        elif isinstance(action, exp.AlterColumn) and action.args.get("dtype"):
            yield change(ChangeKind.RETYPE, asset, dialect.identifier(action.this), dialect.text(action.args["dtype"]))


def _called(name: str, before: Batch, context: Context) -> list[Asset]:
    known = {each.key: each for each in (*before.assets, *context.elsewhere.called(leaf_of(name)))}
    tables = [
        each for key, each in known.items() if key.kind == AssetKind.DATASET and key.namespace == context.namespace
    ]
    return [each for each in tables if each.key.name == name] or [
        each for each in tables if may_be_same(name, each.key.name)
    ]
