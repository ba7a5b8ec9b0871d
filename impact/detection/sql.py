"""The changes between two folders of SQL, or between a folder and its project's last import."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from impact.detection.comparing import Hints
from impact.detection.definitions import change
from impact.detection.logic import digest
from impact.detection.readings import Readings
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
from lineage.vocabulary import AssetKind

_WORDS = ("drop", "alter")


def read_both(base: list[InputFile], head: list[InputFile], context: Context) -> Readings:
    before = sql.read(sql.Scripts(base, is_trusted=True), context)
    return read_against(before, head, replace(context, memos=before.memos), base)


def read_against(before: Batch, head: list[InputFile], context: Context, base: Sequence[InputFile] = ()) -> Readings:
    after, dialect = sql.read(sql.Scripts(head, is_trusted=bool(base)), context), find_dialect(context.dialect)
    edited = [each for each in without_undoing(head) if not is_imported(each, context)]
    same = {each.content for each in head}
    former = [each for each in without_undoing(base) if each.content not in same]
    known = {text for each in former for text, _ in _ends(each, dialect)}
    ending = [statement for each in edited for text, statement in _ends(each, dialect) if text not in known]
    changes = [each for statement in ending for each in _changes(statement, before, after, context, dialect)]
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
    return Readings(before, after, Hints(changes=changes, followers=followers, altered=altered))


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


def _ends(file: InputFile, dialect: Dialect) -> Iterator[tuple[str, exp.Expr]]:
    """Statements that an import passes over, as it cannot know when they run. In a pull request they are new."""
    if not any(word in file.text.lower() for word in _WORDS):
        return
    trees = [each.tree for each in parse_script(file.text, dialect) if each.tree]
    created = {
        dialect.table_parts(table) for tree in trees if isinstance(tree, exp.Create) and (table := tree.find(exp.Table))
    }
    for tree in trees:
        if isinstance(tree, exp.Drop | exp.Alter) and dialect.table_parts(tree.find(exp.Table) or tree) not in created:
            yield dialect.text(tree), tree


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
