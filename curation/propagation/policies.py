"""Whether a report, export or AI asset may have the data that reaches it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from curation.propagation import scales
from curation.propagation.passages import Form
from curation.propagation.values import Fields
from lineage.governance import WHOLE, Field, Stated, Voice
from lineage.graph import Node
from lineage.names import ends_in
from lineage.vocabulary import AssetKey, AssetKind
from lineage.wording import joined

_ANY = "any"
_NEGATED = re.compile(r"(never|not?)\b")
_ALLOWED_AS = {
    "masked": (Form.MASKED, Form.REVERSIBLY_MASKED),
    "hashed": (Form.HASHED,),
    "aggregated": (Form.AGGREGATED,),
}
STORES = (AssetKind.DATASET, AssetKind.SEMANTIC_MODEL)
"""They keep data for others to use."""


class Violation(NamedTuple):
    rule: str
    """The policy's name, or `allowed_use` or `sensitivity`."""
    subject: str
    """The level, category or use that it is about."""
    form: Form | None
    text: str
    policy: AssetKey | None = None

    def to_json(self) -> dict[str, str | None]:
        return {"rule": self.rule, "subject": self.subject, "form": self.form, "text": self.text}


def is_checkable(policy: Node) -> bool:
    return bool(policy.asset.attributes.get("forbidden_in"))


def covers(policy: Node, field: Field, value: str) -> bool:
    """Whether the policy governs data for having this sensitivity, or one of these categories of personal data."""
    said = policy.asset.attributes
    if field == Field.SENSITIVITY:
        level = said.get("covers_sensitivity")
        return bool(level) and scales.covers(field, scales.spelt(field, value), level)
    if field != Field.PERSONAL_DATA:
        return False
    categories, held = (
        scales.terms(",".join(said.get("covers_personal_data", ()))),
        scales.terms(scales.spelt(field, value) or ""),
    )
    return bool(categories and held) and bool(categories & {_ANY, *held} or scales.UNSPECIFIED in held)


def violations(node: Node, held: Fields, stated: Sequence[Stated], policies: Sequence[Node]) -> list[Violation]:
    """`held` is the strictest of all that the asset holds."""
    return [
        *(violation for policy in policies for violation in _of_policy(policy, node, held)),
        *_of_use(node, held, stated),
        *_of_class(node, held, stated),
    ]


def _of_policy(policy: Node, node: Node, held: Fields) -> Iterator[Violation]:
    said, key = policy.asset.attributes, policy.asset.key
    if node.asset.key.kind not in said.get("forbidden_in", ()):
        return
    if any(_is_meant(each, node) for each in said.get("except_for", ())):
        return
    allowed = {form for name in said.get("allowed_as", ()) for form in _ALLOWED_AS[name]}
    governed = [
        *(("data that it governs", form) for name, form in _forms(held, Field.POLICIES) if name == key.name),
        *(
            (f"{term} data", form)
            for term, form in _forms(held, Field.SENSITIVITY)
            if covers(policy, Field.SENSITIVITY, term)
        ),
        *(
            (f"personal data ({term})", form)
            for term, form in _forms(held, Field.PERSONAL_DATA)
            if covers(policy, Field.PERSONAL_DATA, term)
        ),
    ]
    for subject, form in governed:
        if form not in allowed:
            how = "in a form that is not known" if form == Form.UNKNOWN else f"in {form.label} form"
            text = f"{policy.label} keeps {subject} out of {node.asset.key.kind.plural}, and it arrives {how}"
            yield Violation(key.name, subject, form, text, key)


def _is_meant(exception: str, node: Node) -> bool:
    sort, _, name = (part.strip().lower() for part in exception.rpartition(":"))
    if sort == "team":
        return name == (node.owner or "").lower()
    if sort == "tag":
        return name in map(str.lower, node.asset.tags)
    return sort in ("", node.asset.key.kind) and ends_in(node.asset.key.name, name)


def _of_use(node: Node, held: Fields, stated: Sequence[Stated]) -> Iterator[Violation]:
    allowed = held.get(Field.ALLOWED_USE)
    if allowed is None or allowed.value is None:
        return
    said = _own(stated, Field.USED_FOR) or ",".join(node.asset.attributes.get("permitted_use", ()))
    permitted = scales.terms(allowed.value)
    for use in sorted(scales.terms(said)):
        if not _NEGATED.match(use) and not scales.permits(permitted, use):
            limit = f"only for {joined(sorted(permitted))}" if permitted else "for nothing"
            yield Violation(Field.ALLOWED_USE, use, None, f"it is used for {use}, and its data is allowed {limit}")


def _of_class(node: Node, held: Fields, stated: Sequence[Stated]) -> Iterator[Violation]:
    """A report's own class says who gets to see it, so it is also the most that may reach it."""
    said, level = _own(stated, Field.SENSITIVITY), held.get(Field.SENSITIVITY)
    if said and level and level.value and node.asset.key.kind not in STORES:
        own = scales.spelt(Field.SENSITIVITY, said)
        if not scales.covers(Field.SENSITIVITY, own, level.value):
            text = f"it is classed as {own}, and {level.value} data reaches it"
            yield Violation(Field.SENSITIVITY, level.value, dict(level.forms).get(level.value), text)


def _own(stated: Sequence[Stated], field: Field) -> str:
    said = [each for each in stated if (each.column, each.field) == (WHOLE, field) and each.voice <= Voice.CODE]
    return min(said, key=lambda each: each.voice).value if said else ""


def _forms(held: Fields, field: Field) -> tuple[tuple[str, Form], ...]:
    return held[field].forms if field in held else ()
