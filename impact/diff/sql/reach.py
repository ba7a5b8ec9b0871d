"""Which tables a statement may bear on, through the routines that it calls and the objects that name each other."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import PurePosixPath

from impact.diff.snapshot import SnapshotPair
from lineage.closure import closure
from lineage.names import leaf_of
from lineage.readers.sql import Statement
from lineage.sql.surroundings.units import UnitKind
from lineage.vocabulary import AssetKey, AssetKind


class Reach:
    """It looks at both versions at once, and gives only the tables that both have."""

    def __init__(self, statements: list[Statement], pair: SnapshotPair) -> None:
        self._statements = statements
        self._lasting = pair.base.assets.keys() & pair.head.assets.keys()
        self._passing = {leaf_of(key.name) for key in pair.base.assets.keys() ^ pair.head.assets.keys()}
        self.bodies: dict[str, list[Statement]] = defaultdict(list)
        """The statements of each routine and file, by the name that calls it."""
        self._users: dict[str, list[Statement]] = defaultdict(list)
        for statement in statements:
            self.bodies[statement.unit.routine or PurePosixPath(statement.path).name.lower()].append(statement)
            for name in statement.unit.mentions:
                self._users[name].append(statement)
        self.bodies = dict(self.bodies)

    def named_by(self, statement: Statement) -> set[AssetKey]:
        return {key for key in self._lasting if leaf_of(key.name) in statement.unit.mentions}

    def names_a_new_or_dropped_table(self, statement: Statement) -> bool:
        return not self._passing.isdisjoint(statement.unit.mentions)

    def tables_of(self, statements: Iterable[Statement]) -> set[AssetKey]:
        return {key for each in statements for key in each.tables if key.kind != AssetKind.PROCESS} & self._lasting

    def written_by(self, statements: list[Statement]) -> set[AssetKey]:
        """Return the tables that the statements write, themselves or by what they call."""
        return self.tables_of(each for each in statements if each.unit.kind == UnitKind.WRITE) | self.called(statements)

    def called(self, statements: list[Statement]) -> set[AssetKey]:
        """Return the tables that the routines and files which they call may write."""
        names = closure(_calls(statements), lambda name: _calls(self.bodies.get(name, ())))
        if any("." in name and name not in self.bodies for name in names):
            # An included file that is not here may do anything.
            return self.all_filled
        body = [each for name in names for each in self.bodies.get(name, ())]
        # A trigger function that several tables share sets fields only in the row for which it is run.
        writes = (each for each in body if each.unit.kind == UnitKind.WRITE and not each.unit.text.startswith("new ."))
        tables = {key for key in self.tables_of(writes) if not key.name.endswith("()")}
        return tables.union(*(self.of_unknown(each) for each in body if self.is_unknown(each)))

    def through_functions(self, statement: Statement) -> set[AssetKey]:
        """Return the other tables that the functions in a query or write may write."""
        calls = tuple(name for name in statement.unit.mentions if name in self.bodies)
        return self.called([statement._replace(unit=statement.unit._replace(calls=calls))]) - statement.tables

    def is_unknown(self, statement: Statement) -> bool:
        """Return whether nothing is known of what it does, not even from the project's own routines."""
        calls = statement.unit.calls
        return statement.unit.kind == UnitKind.OTHER and not (calls and all(name in self.bodies for name in calls))

    def of_unknown(self, statement: Statement) -> set[AssetKey]:
        return self.named_by(statement) or set(statement.tables) or self.all_filled

    def with_dependents(self, objects: Iterable[str]) -> set[str]:
        """Return the objects, and those whose definitions name them at any depth."""
        return closure(objects, lambda name: (each.unit.name for each in self._users[name] if each.unit.name))

    def users_of(self, name: str) -> list[Statement]:
        """Return the statements that use the object or one of its dependents. A BEFORE trigger's table uses it."""
        objects = self.with_dependents([name])
        users = (user for each in objects for user in self._users[each] if not user.unit.name)
        return [user for user in users if user.unit.routine not in objects or user.unit.kind == UnitKind.DEFINITION]

    @cached_property
    def all_filled(self) -> set[AssetKey]:
        return self.tables_of(each for each in self._statements if each.unit.kind == UnitKind.WRITE)


def _calls(statements: Iterable[Statement]) -> set[str]:
    return {name for statement in statements for name in statement.unit.calls}
