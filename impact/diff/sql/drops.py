"""The DROP and ALTER statements that a pull request adds. An import passes over them, not knowing when they run."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlglot import exp

from impact.diff.accounting import change
from impact.diff.sql import cascades
from impact.rules.changes import Change, ChangeKind
from lineage.batch import Asset, Batch
from lineage.names import leaf_of
from lineage.readers.collector import Context, may_be_same
from lineage.readers.files import InputFile
from lineage.readers.migrations import without_undoing
from lineage.sql.dialects import Dialect, find_dialect
from lineage.sql.script.parsing import parse_script
from lineage.vocabulary import AssetKey, AssetKind

_WORDS = ("drop", "alter")
_CASCADE = ("postgres", "redshift", "materialize", "risingwave")


class _End(NamedTuple):
    path: str
    text: str
    tree: exp.Expr
    is_made_again: bool
    """Its file also creates that table, or gives another its name."""


def changes_of(
    base: Sequence[InputFile], head: Sequence[InputFile], before: Batch, after: Batch, context: Context
) -> tuple[list[Change], set[AssetKey]]:
    """Return what the head's new statements change, and the tables that they drop with their views and make again."""
    dialect, same = find_dialect(context.dialect), {each.content for each in base} & {each.content for each in head}
    was, now = (
        [end for file in without_undoing(side) if file.content not in same for end in _ends(file, dialect)]
        for side in (base, head)
    )
    ending = [end for end in now if end.text not in {each.text for each in was}]
    lasting = (end.tree for end in ending if not end.is_made_again)
    changes = [each for statement in lasting for each in _changes(statement, before, after, context, dialect)]
    cascading = {key: end.path for end in ending for key in _cascading(end, before, context, dialect)}
    return [*changes, *cascades.left_behind(cascading, before, after)], set(cascading)


def _ends(file: InputFile, dialect: Dialect) -> Iterator[_End]:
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
