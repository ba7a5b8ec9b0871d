"""Numbered SQL files run in the order of their numbers, so a later one replaces an earlier one's view or routine."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from lineage.readers.files import InputFile
from lineage.readers.scripts import Script
from lineage.sql.outline import Outline, Purpose
from lineage.sql.surroundings.notes import Note, Topic

_NUMBERED = re.compile(r"[Vv]?\d")
# Diesel and Prisma number a folder for each migration.
_IN_A_FOLDER = ("up.sql", "migration.sql")
_DOWN = re.compile(r"(?<![^./])down(?=\.sql$)", re.I)
_FLYWAY = re.compile(r"([UV])(\d[\d._]*?)__")
_IN_A_VERSION = re.compile(r"(?<=\d)_(?=\d)")
_UNDOING_FOLDERS = frozenset(("rollback", "rollbacks", "undo", "revert", "down"))
Place = tuple[str, int]
"""A file's path and a step's position in it."""


def in_order(path: str) -> list[str | int]:
    """`V2` comes before `V10`, `V1__a` before `V1_1__b`, and that before `V1.2__c`."""
    parts = re.split(r"(\d{1,30})", _IN_A_VERSION.sub(".", path.replace("__", " ")))
    return [int(each) if at % 2 else each for at, each in enumerate(parts)]


def without_undoing(files: Sequence[InputFile]) -> list[InputFile]:
    """Only a file whose forward twin is there undoes one, and only if no other file includes it."""
    names, paths = {each.name.lower() for each in files}, [PurePosixPath(each.name) for each in files]
    versions = {found.groups() for each in paths if (found := _FLYWAY.match(each.name))}
    forwards = {each.name for each in paths if not _is_set_aside(each)}

    def undoes(name: str) -> bool:
        path = PurePosixPath(name)
        if (found := _FLYWAY.match(path.name)) and found[1] == "U":
            return ("V", found[2]) in versions
        if _is_set_aside(path) and path.name in forwards:
            return not any(f"{path.parent.name}/{path.name}".encode() in each.content for each in files)
        return bool(_DOWN.search(name) and _series_of(twin := _DOWN.sub("up", name).lower()) and twin in names)

    return [each for each in files if not undoes(each.name)]


def _is_set_aside(path: PurePosixPath) -> bool:
    return path.parent.name.lower() in _UNDOING_FOLDERS


def numbered(scripts: list[Script]) -> list[list[Script]]:
    """The scripts that the numbers of their files or folders put in one order."""

    def above_the_numbers(name: str) -> PurePosixPath | None:
        path = PurePosixPath(name)
        return next((each.parent for each in (*reversed(path.parents), path) if _NUMBERED.match(each.name)), None)

    return _grouped(scripts, above_the_numbers)


def _grouped(scripts: list[Script], folder_of: Callable[[str], PurePosixPath | None]) -> list[list[Script]]:
    folders: dict[PurePosixPath | None, list[Script]] = defaultdict(list)
    for script in scripts:
        folders[folder_of(script.path)].append(script)
    return [its for folder, its in folders.items() if folder]


def runs_before(first: str, second: str) -> bool:
    """Both are migrations of one folder, and in this order."""
    folder = _series_of(first)
    return folder is not None and folder == _series_of(second) and in_order(first) < in_order(second)


def _series_of(name: str) -> PurePosixPath | None:
    path = PurePosixPath(name)
    path = path.parent if path.name in _IN_A_FOLDER else path
    return path.parent if _NUMBERED.match(path.name) else None


def without_replaced(scripts: list[Script]) -> tuple[list[Script], set[Place]]:
    """The scripts without the notes of what is replaced, and the places of its steps."""
    series = _grouped(scripts, _series_of)
    routines = {each for its in series for each in _replaced_routines(its)}
    steps = {each for its in series for each in _replaced_views(its)}
    steps |= {
        (script.path, position)
        for script in scripts
        for position, step in enumerate(script.outlined.steps)
        if step.routine and (script.path, routine_leaf(step.routine)) in routines
    }

    def holds(path: str, note: Note) -> bool:
        return (path, note.name) not in routines and (path, note.step) not in steps

    def without(script: Script) -> Script:
        notes = tuple(note for note in script.outlined.notes if holds(script.path, note))
        units = tuple(
            unit
            for unit in script.outlined.units
            if (script.path, unit.routine or unit.name) not in routines
            and not any((script.path, step) in steps for step in unit.steps)
        )
        return script._replace(outlined=script.outlined._replace(notes=notes, units=units))

    return list(map(without, scripts)), steps


def _replaced_routines(scripts: list[Script]) -> set[tuple[str, str]]:
    """Not one that a file ran before it was replaced, as what it wrote then is still there."""
    latest: dict[str, tuple[str, str]] = {}
    replaced, has_run = set(), set[tuple[str, str]]()
    for script in scripts:
        for note in script.outlined.notes:
            if note.topic == Topic.ROUTINE:
                replaced.add(latest.get(note.text))
                latest[note.text] = script.path, note.name
        called = {name for note in script.outlined.notes if _is_run_at_once(note) for name in note.mentions}
        has_run |= {each for each in latest.values() if each[1] in called} if called else set()
    return {each for each in replaced if each} - has_run - set(latest.values())


def _is_run_at_once(note: Note) -> bool:
    return note.topic == Topic.CALL and not note.name


def _replaced_views(scripts: list[Script]) -> set[Place]:
    """Nor a view that a table was filled from, itself or through other views."""
    latest: dict[tuple[str, ...], tuple[Place, Outline]] = {}
    replaced, was_read = set(), set[Place]()
    for script in scripts:
        for position, step in enumerate(script.outlined.steps):
            if step.routine or not step.target:
                continue
            if step.type == "view":
                name = next(step.target.qualified(), step.target.parts)
                replaced |= {latest[name][0]} if name in latest else set()
                latest[name] = (script.path, position), step
            elif step.sources and step.purpose != Purpose.CALL:
                was_read |= _views_under(step, latest)
    return replaced - was_read


def _views_under(step: Outline, views: dict[tuple[str, ...], tuple[Place, Outline]]) -> set[Place]:
    found, pending = set[Place](), [step]
    while pending:
        leaves = {each.parts[-1] for each in pending.pop().sources}
        for place, view in (its for name, its in views.items() if name[-1] in leaves and its[0] not in found):
            found.add(place)
            pending.append(view)
    return found


def routine_leaf(routine: str) -> str:
    return routine.removesuffix("()").rpartition(".")[2].strip('"`[]').lower()
