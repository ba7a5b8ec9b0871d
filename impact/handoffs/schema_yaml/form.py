"""One table of the file as the editor's form, and that form back as edits."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from accounts.errors import BadInput
from impact.handoffs.schema_yaml.editing import Edit, Editor
from impact.handoffs.schema_yaml.entries import CONTRACT, CRITICALITY, DESCRIPTION, META, Entry
from impact.handoffs.schema_yaml.offers import Offer
from lineage.governance import Field
from lineage.vocabulary import Criticality, Sensitivity, in_words

_CHOICES = {
    Field.SENSITIVITY: {each.value: each.label for each in Sensitivity},
    CRITICALITY: {each.value: each.label for each in Criticality},
    CONTRACT: {"true": "enforced", "false": "not enforced"},
}


class Input(NamedTuple):
    name: str
    field: str
    value: str
    offer: Offer | None
    is_taken: bool

    @property
    def label(self) -> str:
        return self.field if self.field.startswith(META) else in_words(self.field).capitalize()

    @property
    def is_long(self) -> bool:
        return self.field == DESCRIPTION or "\n" in self.value

    @property
    def choices(self) -> list[tuple[str, str]]:
        """With the file's own value, where that is none of them."""
        choices = _CHOICES.get(self.field, {})
        return list((({self.value: self.value} if self.value else {}) | choices).items()) if choices else []


class Part(NamedTuple):
    """The table itself, or one column."""

    name: str
    entry: Entry
    inputs: list[Input]
    new_key: str
    new_value: str

    @property
    def offers(self) -> list[Offer]:
        return [each.offer for each in self.inputs if each.offer]


def parts(editor: Editor, table: Entry, typed: Mapping[str, Any]) -> list[Part]:
    """`typed` is what a refused form held."""
    offers = {(each.entry.target, each.field): each for each in editor.offers([table])}
    found = []
    for position, entry in enumerate((table, *editor.catalog.columns(table))):
        fields = {f"e{position}-{at}": field for at, field in enumerate((*entry.fields, *entry.other_meta))}
        inputs = [
            Input(
                name,
                field,
                typed.get(name, entry.own(field)),
                offers.get((entry.target, field)),
                f"{name}-take" in typed,
            )
            for name, field in fields.items()
        ]
        key, value = (typed.get(f"e{position}-{half}", "").strip() for half in ("key", "value"))
        found.append(Part(f"e{position}", entry, inputs, key, value))
    return found


def edits(editor: Editor, table: Entry, posted: Mapping[str, Any]) -> Iterator[Edit]:
    for part in parts(editor, table, posted):
        for each in part.inputs:
            if each.is_taken:
                if not each.offer or each.offer.value.split() != posted[f"{each.name}-take"].split():
                    raise BadInput(f"Weir's {each.label.lower()} for {part.entry.target} has just changed. Look again.")
                yield Edit.taking(each.offer)
            elif each.value.strip().splitlines() != part.entry.own(each.field).splitlines():
                yield Edit.typed(part.entry, each.field, each.value)
        if bool(part.new_key) != bool(part.new_value):
            raise BadInput(f"A new meta entry of {part.entry.target} needs both a key and a value.")
        if part.new_key:
            yield Edit.typed(part.entry, META + part.new_key, part.new_value)
