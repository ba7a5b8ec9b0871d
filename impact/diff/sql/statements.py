"""Lists the statements that were added, removed, edited or moved, each with the tables that it may bear on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import PurePosixPath

from impact.diff.accounting import Edit, Rule
from impact.diff.expression_hash import digest
from impact.diff.snapshot import SnapshotPair
from lineage.closure import closure
from lineage.names import leaf_of
from lineage.readers.sql import Statement
from lineage.sql.surroundings.units import UnitKind
from lineage.vocabulary import AssetKey, AssetKind

_STEERING = (UnitKind.CONTROL, UnitKind.OTHER)


def _scope(statement: Statement) -> str:
    """Return its routine's name, or else its file's path."""
    return statement.unit.routine or statement.path


def _grouped(
    statements: Iterable[Statement], names: Callable[[Statement], Iterable[str]]
) -> dict[str, list[Statement]]:
    groups = defaultdict(list)
    for statement in statements:
        for name in names(statement):
            groups[name].append(statement)
    return groups


class StatementDiff:
    def __init__(self, base: list[Statement], head: list[Statement], pair: SnapshotPair) -> None:
        self._sides, self._pair, both = (base, head), pair, [*base, *head]
        self._scopes = [_grouped(side, lambda each: [_scope(each)]) for side in self._sides]
        self._objects = [_grouped(side, lambda each: filter(None, [each.unit.name])) for side in self._sides]
        self._callees = _grouped(both, lambda each: [each.unit.routine or PurePosixPath(each.path).name.lower()])
        self._users = _grouped(both, lambda each: each.unit.mentions)

    def edits(self) -> Iterator[Edit]:
        yield from self._added_and_removed()
        yield from self._of_control()
        yield from self._moved()
        yield from self._of_objects()

    def altered_objects(self) -> dict[str, str]:
        """Return a digest of each function or type that is edited or gone, or that uses one."""
        was, now = self._objects
        edited = [name for name in was if _texts(was[name]) != _texts(now.get(name, []))]
        return dict.fromkeys(self._with_dependents(edited), digest([_texts(now.get(name, [])) for name in edited]))

    def _added_and_removed(self) -> Iterator[Edit]:
        kinds = {*UnitKind} - {UnitKind.CONTROL, UnitKind.OBJECT}
        sides = [[each for each in side if each.unit.kind in kinds] for side in self._sides]
        counts = [Counter((each.unit.kind, each.unit.text, each.tables) for each in side) for side in sides]
        for is_new, side, surplus in (
            (False, sides[0], counts[0] - counts[1]),
            (True, sides[1], counts[1] - counts[0]),
        ):
            for statement in (each for each in side if (each.unit.kind, each.unit.text, each.tables) in surplus):
                yield self._judged(statement, is_new)

    def _judged(self, statement: Statement, is_new: bool) -> Edit:
        unit = statement.unit
        edit = Edit(f"`{unit.text[:120]}` in {statement.path}", statement.tables, (is_new, unit.text), statement.path)
        named = {key for key in self._lasting if leaf_of(key.name) in unit.mentions}
        match unit.kind:
            case UnitKind.HARMLESS:
                return edit._replace(rule=Rule.STORAGE)
            case UnitKind.ACCESS:
                gives = is_new != bool({"revoke", "deny"}.intersection(unit.text.split()))
                comes_or_goes = not named and any(leaf_of(key.name) in unit.mentions for key in self._all_tables)
                return edit._replace(assets=named, rule=Rule.GRANT if gives or comes_or_goes else None)
            case UnitKind.OTHER if unit.calls and all(name in self._callees for name in unit.calls):
                written = self._written_by([statement], own=False)
                return edit._replace(assets=written, rule=None if written else Rule.UNUSED)
            case UnitKind.OTHER:
                return edit._replace(assets=named or statement.tables or self._filled)
        return edit._replace(is_compared=True)

    def _of_control(self) -> Iterator[Edit]:
        """Yield an edit for each routine or file whose settings, variables, exits or calls differ."""
        was, now = ({name: _control(its) for name, its in side.items()} for side in self._scopes)
        gone, new = ([its for name, its in own.items() if name not in other] for own, other in ((was, now), (now, was)))
        for name in sorted({*was, *now}):
            before, after = was.get(name, []), now.get(name, [])
            statements = [each for side in self._scopes for each in side.get(name, ())]
            is_file, is_in_both = not statements[0].unit.routine, name in was and name in now
            is_renamed = is_file and not is_in_both and (before or after) in gone and (before or after) in new
            if before == after or is_renamed:
                continue
            text = next(
                (each for each in (*after, *before) if (each in after) != (each in before)), (after or before)[0]
            )
            edit = Edit(
                f"`{text[:120]}` in {name}", self._written_by(statements, is_in_both), after, statements[-1].path
            )
            calls = {call for each in statements for call in each.unit.calls}
            is_only_settings = is_file and not calls and all(each.unit.kind == UnitKind.CONTROL for each in statements)
            if is_only_settings or any("." in call and call not in self._callees for call in calls):
                # Whatever runs after such a file gets its settings, and a missing include may do anything.
                yield edit._replace(assets=self._filled)
            else:
                # With no table that stays, it comes and goes with its own statements, or is judged as an object.
                yield edit if edit.assets else edit._replace(rule=Rule.UNUSED)

    def _moved(self) -> Iterator[Edit]:
        """Yield an edit for each table whose statements now run under other conditions, settings or routines."""
        was, now = (_contexts(side) for side in self._scopes)
        for key in sorted(was.keys() & now.keys()):
            if (left := was[key] - now[key]) and (entered := now[key] - was[key]):
                path = next(
                    each.path for each in self._sides[1] if key in each.tables and each.unit.kind == UnitKind.WRITE
                )
                context = next((each for each, _ in (*entered, *left) if each), "")
                yield Edit(f"`{context[:120]}`" if context else "when its statements run", [key], sorted(entered), path)

    def _of_objects(self) -> Iterator[Edit]:
        """Yield an edit for each function, type, sequence or the like that differs, on the tables that use it."""
        for name in sorted({*self._objects[0], *self._objects[1]}):
            was, now = (_texts(side.get(name, [])) for side in self._objects)
            if was == now:
                continue
            names = self._with_dependents([name])
            users = [user for each in names for user in self._users[each] if not user.unit.name]
            users = [user for user in users if user.unit.routine not in names or user.unit.kind == UnitKind.DEFINITION]
            steered = {_scope(user) for user in users if user.unit.kind in _STEERING}
            is_switched = any(text.startswith(("drop ", "alter ")) for text in {*was} ^ {*now})
            statements = [
                each
                for side in self._scopes
                for scope in (*steered, *[name] * is_switched)
                for each in side.get(scope, ())
            ]
            assets = (
                self._written_by(statements, own=True) | {key for each in users for key in each.tables}
            ) & self._lasting
            path = (self._objects[1].get(name) or self._objects[0][name])[0].path
            edit = Edit(f"the definition of {name}", assets, now, path)
            is_new = not (was or is_switched) and all(user not in self._sides[0] for user in users)
            # A procedure is accounted for statement by statement, and so is whatever is only named by harmless ones.
            own = self._callees.get(name, [])
            is_procedure = any(
                callee in self._callees for each in own for callee in {*each.unit.calls} - {name}
            ) or any(each.tables for each in own)
            if is_new or (not assets and (users or is_procedure or not now)):
                yield edit._replace(rule=Rule.UNUSED)
            else:
                is_enum = now and all(" as enum (" in text or " add value " in text for text in now)
                yield edit._replace(
                    is_compared=bool(is_enum) and all(each.unit.kind == UnitKind.DEFINITION for each in users)
                )

    def _with_dependents(self, names: Iterable[str]) -> set[str]:
        return closure(names, lambda name: (each.unit.name for each in self._users[name] if each.unit.name))

    def _written_by(self, statements: list[Statement], own: bool) -> set[AssetKey]:
        """Return the lasting tables written by all that the statements call, and with `own` by themselves."""
        calls = closure(
            {name for each in statements for name in each.unit.calls},
            lambda name: (c for s in self._callees.get(name, ()) for c in s.unit.calls),
        )
        # A trigger function that several tables share sets fields only in the row for which it is run.
        called = [
            each for name in calls for each in self._callees.get(name, ()) if not each.unit.text.startswith("new .")
        ]
        writes = (each for each in (*called, *statements * own) if each.unit.kind == UnitKind.WRITE)
        keys = {key for each in writes for key in each.tables if key.kind != AssetKind.PROCESS}
        return {
            key
            for key in keys & self._lasting
            if not key.name.endswith("()") or any(key in each.tables for each in statements)
        }

    @cached_property
    def _all_tables(self) -> set[AssetKey]:
        return {*self._pair.base.assets, *self._pair.head.assets}

    @cached_property
    def _lasting(self) -> set[AssetKey]:
        return self._pair.base.assets.keys() & self._pair.head.assets.keys()

    @cached_property
    def _filled(self) -> set[AssetKey]:
        return self._written_by(self._sides[1], own=True)


def _texts(statements: list[Statement]) -> list[str]:
    return [f"{each.unit.context} {each.unit.text}".strip() for each in statements]


def _control(statements: list[Statement]) -> list[str]:
    return _texts([each for each in statements if each.unit.kind in _STEERING and not each.tables])


def _contexts(scopes: dict[str, list[Statement]]) -> dict[AssetKey, Counter[tuple[str, str]]]:
    """Return, for each table, the conditions of each of its statements and its place among those that steer."""
    contexts: dict[AssetKey, Counter[tuple[str, str]]] = defaultdict(Counter)
    for statements in scopes.values():
        control, position = digest(_control(statements)), 0
        for statement in statements:
            position += bool(_control([statement]))
            for key in statement.tables if statement.unit.kind == UnitKind.WRITE else ():
                contexts[key][statement.unit.context, digest(statement.unit.routine, control, position)] += 1
    return contexts
