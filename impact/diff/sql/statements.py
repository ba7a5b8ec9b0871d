"""Lists the statements that were added, removed, edited or moved, each with the tables that it may bear on."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from impact.diff.accounting import Edit, Rule
from impact.diff.expression_hash import digest
from impact.diff.sql.reach import Reach
from lineage.readers.sql import Statement
from lineage.sql.surroundings.units import UnitKind
from lineage.vocabulary import AssetKey

_QUOTED_CHARACTERS = 120


class Version:
    """One version's statements, by where they stand."""

    def __init__(self, statements: list[Statement]) -> None:
        self.statements = statements
        self.scopes: dict[str, list[Statement]] = {}
        """By their routine's name, or else by their file's path."""
        self.objects: dict[str, list[Statement]] = {}
        for statement in statements:
            self.scopes.setdefault(statement.unit.routine or statement.path, []).append(statement)
            if statement.unit.name:
                self.objects.setdefault(statement.unit.name, []).append(statement)
        self.control = {name: _texts([each for each in its if _steers(each)]) for name, its in self.scopes.items()}

    def definition(self, name: str) -> list[str]:
        return _texts(self.objects.get(name, []))

    def contexts(self) -> dict[AssetKey, Counter[tuple[str, str]]]:
        """Return, for each table, the conditions of each of its writes and its place among what steers it."""
        contexts: dict[AssetKey, Counter[tuple[str, str]]] = defaultdict(Counter)
        for name, statements in self.scopes.items():
            control, position = digest(self.control[name]), 0
            for statement in statements:
                position += _steers(statement)
                for key in statement.tables if statement.unit.kind == UnitKind.WRITE else ():
                    contexts[key][statement.unit.context, digest(statement.unit.routine, control, position)] += 1
        return contexts


def edits(base: Version, head: Version, reach: Reach) -> Iterator[Edit]:
    for own, other in ((base, head), (head, base)):
        yield from (_judged(each, own is head, reach) for each in _only_in(own, other))
    yield from _of_control(base, head, reach)
    yield from _moved(base, head)
    yield from (_of_object(name, base, head, reach) for name in _edited_objects(base, head))


def altered_objects(base: Version, head: Version, reach: Reach) -> dict[str, str]:
    """Return a digest for each function or type that is edited or gone, or that uses one."""
    edited = [name for name in _edited_objects(base, head) if name in base.objects]
    return dict.fromkeys(reach.with_dependents(edited), digest(list(map(head.definition, edited))))


def _only_in(own: Version, other: Version) -> list[Statement]:
    """Return the statements that stand more often in one version, apart from those that steer or define an object."""

    def identity(statement: Statement) -> object:
        return statement.unit.kind, statement.unit.text, statement.tables

    surplus = Counter(map(identity, own.statements)) - Counter(map(identity, other.statements))
    judged_apart = (UnitKind.CONTROL, UnitKind.OBJECT)
    return [each for each in own.statements if identity(each) in surplus and each.unit.kind not in judged_apart]


def _judged(statement: Statement, is_new: bool, reach: Reach) -> Edit:
    unit = statement.unit
    quoted = _quoted(unit.text, statement.path)
    why = f"{quoted} is {'new' if is_new else 'gone'}"
    edit = Edit(quoted, statement.tables, (is_new, unit.text), statement.path, why=why)
    match unit.kind:
        case UnitKind.HARMLESS:
            return edit._replace(rule=Rule.STORAGE)
        case UnitKind.ACCESS:
            revokes, named = not {"revoke", "deny"}.isdisjoint(unit.text.split()), reach.named_by(statement)
            is_harmless = is_new != revokes or (not named and reach.names_a_new_or_dropped_table(statement))
            return edit._replace(assets=named, rule=Rule.GRANT if is_harmless else None)
        case UnitKind.OTHER if reach.is_unknown(statement):
            return edit._replace(assets=reach.of_unknown(statement))
        case UnitKind.OTHER:
            written = reach.called([statement])
            return edit._replace(assets=written, rule=None if written else Rule.UNUSED)
        case UnitKind.WRITE if written := reach.through_functions(statement):
            return edit._replace(assets=written, why=f"{why}, and calls a function that writes to it")
    return edit._replace(is_compared=True)


def _of_control(base: Version, head: Version, reach: Reach) -> Iterator[Edit]:
    """Yield an edit for each routine or file whose settings, variables, exits or calls differ."""
    removed = [control for name, control in base.control.items() if name not in head.scopes]
    added = [control for name, control in head.control.items() if name not in base.scopes]
    for name in sorted({*base.scopes, *head.scopes}):
        before, after = base.control.get(name, []), head.control.get(name, [])
        statements = [*base.scopes.get(name, ()), *head.scopes.get(name, ())]
        is_file, is_in_both = not statements[0].unit.routine, name in base.scopes and name in head.scopes
        is_renamed = is_file and not is_in_both and (before or after) in removed and (before or after) in added
        if before == after or is_renamed:
            continue
        if is_file and all(each.unit.kind == UnitKind.CONTROL and not each.unit.calls for each in statements):
            # Whatever is run after a file of settings gets them.
            tables = reach.all_filled
        else:
            # The writes of a routine or file that comes or goes are changes of their own.
            tables = reach.written_by(statements) if is_in_both else reach.called(statements)
        differing = [text for text in (*after, *before) if (text in after) != (text in before)] or after or before
        yield Edit(_quoted(differing[0], name), tables, after, statements[-1].path, None if tables else Rule.UNUSED)


def _moved(base: Version, head: Version) -> Iterator[Edit]:
    """Yield an edit for each table whose statements now run under other conditions, settings or routines."""
    was, now = base.contexts(), head.contexts()
    for key in sorted(was.keys() & now.keys()):
        left, entered = was[key] - now[key], now[key] - was[key]
        if left and entered:
            path = next(
                each.path for each in head.statements if key in each.tables and each.unit.kind == UnitKind.WRITE
            )
            conditions = [condition for condition, _ in (*entered, *left) if condition]
            unit = _quoted(conditions[0], path) if conditions else f"what runs around its statement in {path}"
            yield Edit(unit, [key], sorted(entered), path)


def _edited_objects(base: Version, head: Version) -> list[str]:
    return [name for name in sorted({*base.objects, *head.objects}) if base.definition(name) != head.definition(name)]


def _of_object(name: str, base: Version, head: Version, reach: Reach) -> Edit:
    """Return the edit of a function, type, sequence or the like, on the tables that use it."""
    was, now, users = base.definition(name), head.definition(name), reach.users_of(name)
    # A DROP or an ALTER may switch off all that a trigger or task writes.
    is_switched = any(text.startswith(("drop ", "alter ")) for text in {*was} ^ {*now})
    steered = {user.unit.routine or user.path for user in users if _steers(user)} | ({name} if is_switched else set())
    statements = [each for side in (base, head) for scope in steered for each in side.scopes.get(scope, ())]
    tables = reach.tables_of(users) | reach.written_by(statements)
    edit = Edit(f"the definition of {name}", tables, now, (head.objects.get(name) or base.objects[name])[0].path)
    if _drops_a_plain_index(name, now, base):
        return edit._replace(rule=Rule.STORAGE)
    is_new = not (was or is_switched) and all(user not in base.statements for user in users)
    # A routine that writes is accounted for statement by statement.
    body = reach.bodies.get(name, [])
    writes = any(each.tables for each in body) or reach.called(body)
    if is_new or (not tables and (users or writes or not now)):
        return edit._replace(rule=Rule.UNUSED)
    is_enum = bool(now) and all(" as enum (" in text or " add value " in text for text in now)
    return edit._replace(is_compared=is_enum and all(user.unit.kind == UnitKind.DEFINITION for user in users))


def _drops_a_plain_index(name: str, definition: list[str], base: Version) -> bool:
    """Return whether all that is said of it is a DROP INDEX, and the index only ever sped up reads."""
    making = re.compile(rf"create (?:\w+ )*?index (?:\w+ )*?{re.escape(name)} on ")
    kinds = {each.unit.kind for each in base.statements if making.match(each.unit.text)}
    return kinds == {UnitKind.HARMLESS} and all(text.startswith("drop index ") for text in definition)


def _steers(statement: Statement) -> bool:
    return statement.unit.kind in (UnitKind.CONTROL, UnitKind.OTHER) and not statement.tables


def _texts(statements: list[Statement]) -> list[str]:
    return [f"{each.unit.context} {each.unit.text}".strip() for each in statements]


def _quoted(text: str, place: str) -> str:
    """Return it as people write it, where a unit has a space between any two words."""
    written = re.sub(r" ?(\.) ?| ([,)])|(\() ", r"\1\2\3", text)
    return f"`{written[:_QUOTED_CHARACTERS]}` in {place}"
