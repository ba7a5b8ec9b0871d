"""Checks a declarations file against its format, and says on which line it is wrong."""

from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any, NamedTuple, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from accounts.errors import BadInput
from lineage.readers.declarations import format
from lineage.readers.declarations.yaml_tree import Place, Tree
from lineage.readers.files import InputFile
from lineage.sql.dialects import find_dialect
from lineage.vocabulary import AssetKind

MAX_BYTES = 2 * 1024 * 1024
_Model = TypeVar("_Model", bound=BaseModel)
_MODELS: dict[AssetKind, type[format.Declaration]] = {
    AssetKind(word): model
    for model in get_args(format.AnyDeclaration)
    for word in get_args(model.model_fields["kind"].annotation)
}
_PROBLEMS = {
    "missing": "is missing",
    "string_type": "should be text; put it in quotes if it holds a colon or brackets",
    "string_too_short": "is empty",
    "string_too_long": "is longer than {max_length} characters",
    "model_type": "should be a name or a mapping",
    "list_type": "should be a list, as in [a, b]",
    "bool_parsing": "should be true or false",
    "bool_type": "should be true or false",
    "literal_error": "is '{input}', but should be {expected}",
    "enum": "is '{input}', but should be {expected}",
}


class Mistake(BadInput):
    """One that already names its line."""


class Entry(NamedTuple):
    said: format.Declaration
    tree: Tree
    place: Place

    @contextmanager
    def at(self, *place: str | int) -> Iterator[None]:
        try:
            yield
        except Mistake:
            raise
        except BadInput as error:
            raise Mistake(f"{self.tree.where((*self.place, *place))} ({self.said.name}): {error}") from None


class Loaded(NamedTuple):
    path: str
    project_name: str
    dialect: str
    entries: list[Entry]


def load(files: list[InputFile]) -> Loaded:
    if len(files) != 1:
        raise BadInput("Declarations are imported one file at a time.")
    if len(files[0].content) > MAX_BYTES:
        raise BadInput(f"{files[0].name} is larger than the {MAX_BYTES // 2**20} MB that a declarations file may be.")
    tree = Tree(files[0])
    is_bare = isinstance(tree.value, list)
    whole = {"assets": tree.value} if is_bare else tree.value
    if not (isinstance(whole, dict) and isinstance(whole.get("assets"), list) and whole["assets"]):
        raise BadInput(f"{tree.name} is not a declarations file: it should hold a list under 'assets'.")
    entries = [_entry(each, tree, (at,) if is_bare else ("assets", at)) for at, each in enumerate(whole["assets"])]
    head = _validated(format.Declarations, whole | {"assets": [entries[0].said]}, tree, ())
    for place, dialect in (((), head.dialect), *((each.place, each.said.dialect) for each in entries)):
        try:
            find_dialect(dialect or "ansi")
        except BadInput as error:
            raise BadInput(f"{tree.where((*place, 'dialect'))}: {error}") from None
    return Loaded(tree.name, head.project, head.dialect, entries)


def _entry(written: Any, tree: Tree, place: Place) -> Entry:
    if not isinstance(written, dict):
        raise BadInput(f"{tree.where(place)}: an asset should be a mapping with a name and a kind.")
    kind = format.as_term(written.get("kind"))
    try:
        model = _MODELS[AssetKind(kind)]
    except (ValueError, KeyError):
        problem = "'kind' is missing" if kind is None else f"'{written['kind']}' is no kind that can be declared"
        raise BadInput(f"{tree.where((*place, 'kind'))}: {problem}. Use one of: {', '.join(_MODELS)}.") from None
    return Entry(_validated(model, written | {"kind": kind}, tree, place), tree, place)


def _validated(model: type[_Model], written: dict[str, Any], tree: Tree, place: Place) -> _Model:
    try:
        return model.model_validate(written)
    except ValidationError as error:
        # A misspelt key explains the one that is missing.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    name = f" ({written['name'][:60]})" if place and written.get("name") and isinstance(written["name"], str) else ""
    key = next((part for part in reversed(first["loc"]) if isinstance(part, str)), "name")
    raise BadInput(f"{tree.where((*place, *first['loc']))}{name}: '{key}' {_problem(first, model)}")


def _problem(error: ErrorDetails, model: type[BaseModel]) -> str:
    if error["type"] != "extra_forbidden":
        words = _PROBLEMS.get(error["type"], "is wrong: {msg}")
        return f"{words.format(**error.get('ctx', {}), input=str(error['input'])[:60], msg=error['msg'])}."
    outer, *_, key = (*error["loc"], error["loc"][-1])
    if len(error["loc"]) > 1:
        takes_uses = outer in ("uses", "dimensions")
        model = format.Use if takes_uses else format.OwnColumn if outer in ("columns", "outputs") else format.Condition
    if outer != key and key in _MODELS.keys() | {"kpi"} and isinstance(error["input"], str):
        return f"is not a key here. Write {key}:{error['input'][:60]} without a space."
    known = [field.alias or name for name, field in model.model_fields.items()]
    known.sort(key=lambda name: name in format.Classified.model_fields)
    near = get_close_matches(str(key).lower(), known, n=1, cutoff=0.75)
    return "is not a key here. " + (f"Did you mean '{near[0]}'?" if near else f"Use: {', '.join(known)}.")
