"""YAML as plain values, each with its line. Scalars stay as written, so the codes `no` and `01` stay what they are."""

from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from accounts.errors import BadInput
from lineage.readers.files import InputFile

Place = tuple[str | int, ...]
# A few aliases of aliases can stand for billions of values.
_MAX_VALUES = 500_000
_NULLS = ("", "~", "null", "Null", "NULL")


class Tree:
    def __init__(self, file: InputFile) -> None:
        self.name = file.name
        self._lines: dict[Place, int] = {}
        self._values = 0
        try:
            root = YAML(typ="base", pure=True).compose(file.text)
            self.value = root and self._plain(root, ())
        except YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            place = f", line {mark.line + 1}," if mark else ""
            said = [getattr(error, part, None) for part in ("context", "problem", "reason")]
            problem = ", ".join(filter(None, said))
            near = "".join(file.text.split("\n")[max(mark.line - 1, 0) : mark.line + 1]) if mark else ""
            hint = " Use plain spaces, not tabs or no-break spaces." if {"\t", "\xa0"} & set(near) else ""
            raise BadInput(f"{file.name}{place} is not valid YAML: {problem}.{hint}") from None
        except RecursionError:
            raise BadInput(f"{file.name} is nested too deeply, or has an alias inside its own anchor.") from None

    def where(self, place: Place) -> str:
        """Of a key that is missing, the place that should hold it."""
        line = next((self._lines[place[:end]] for end in range(len(place), 0, -1) if place[:end] in self._lines), 1)
        return f"{self.name}, line {line}"

    def _plain(self, node: Node, place: Place) -> Any:
        self._lines.setdefault(place, node.start_mark.line + 1)
        self._values += 1
        if self._values > _MAX_VALUES:
            raise BadInput(f"{self.name} holds more than {_MAX_VALUES:,} values once its aliases are written out.")
        if isinstance(node, ScalarNode):
            return node.value
        if isinstance(node, MappingNode):
            return self._mapping(node, place)
        return [self._plain(each, (*place, position)) for position, each in enumerate(node.value)]

    def _mapping(self, node: MappingNode, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value in node.value:
            where = f"{self.name}, line {key.start_mark.line + 1}"
            if not isinstance(key, ScalarNode):
                raise BadInput(f"{where}: a key must be a word. Put text with braces in quotes.")
            if key.value in own:
                raise BadInput(f"{where}: '{key.value}' is given twice.")
            if key.value == "<<":
                for each in [value] if isinstance(value, MappingNode | ScalarNode) else value.value:
                    if not isinstance(each, MappingNode):
                        raise BadInput(f"{where}: '<<' takes the alias of a mapping.")
                    merged = self._plain(each, place) | merged
                continue
            self._lines[(*place, key.value)] = key.start_mark.line + 1
            is_null = isinstance(value, ScalarNode) and not value.style and value.value in _NULLS
            if is_null and node.flow_style and not value.value:
                raise BadInput(f"{where}: '{key.value}' has no value. Quote text with commas; put a list in [ ].")
            own[key.value] = None if is_null else self._plain(value, (*place, key.value))
        return {key: value for key, value in (merged | own).items() if value is not None}
