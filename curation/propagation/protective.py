"""Sensitivity, personal data, allowed use and retention always travel. The question is only whether someone looks."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from curation.propagation import scales
from curation.propagation.passages import Form
from curation.propagation.table import Rules, Step
from curation.propagation.values import Fields, Forms, Inflow, Port, State, Value, most_revealing
from lineage.governance import PROTECTIVE, Field
from lineage.vocabulary import AssetKey, Sensitivity

TRAVELLING = (*PROTECTIVE, Field.POLICIES)
_COMBINED = {
    Field.SENSITIVITY: "highest of the inputs",
    Field.PERSONAL_DATA: "every category of the inputs",
    Field.ALLOWED_USE: "what all the inputs allow",
    Field.RETENTION: "strictest of the inputs",
    Field.POLICIES: "every policy of the inputs",
}
_KEPT = {
    Step.PICKS: "it returns raw values, so this is kept",
    Step.HASHES: "kept, as a hash is not anonymous by itself",
    Step.MASKS: "kept",
}
_QUESTIONS = {
    Step.AGGREGATES: "review the risk of disclosure",
    Step.UNRESOLVED: "what happens to the data is not known, so review it",
}


class Arrival(NamedTuple):
    """One input's value as it comes off its edge."""

    value: Value
    via: Port
    steps: tuple[Step, ...] = ()
    questions: tuple[Step, ...] = ()

    @property
    def unasked(self) -> list[Step]:
        return [step for step in self.questions if step not in self.value.asked]


def arrivals(field: Field, inflows: Sequence[Inflow], rules: Rules) -> list[Arrival]:
    found = []
    for passage, port, fields in inflows:
        if (value := fields.get(field)) and value.passes_on:
            if passage.form != Form.RAW and field != Field.RETENTION:
                value = value._replace(forms=tuple((term, form.then(passage.form)) for term, form in value.forms))
            found.append(Arrival(value, port, passage.steps, rules.reviewed(passage.steps, field)))
    return found


def inherited(field: Field, here: Port, arriving: Sequence[Arrival], doubt: str = "") -> Value | None:
    """`doubt` is a reason for review that no single input gives."""
    if not arriving and not doubt:
        return None
    if len(arriving) == 1 and not doubt and not arriving[0].questions and not arriving[0].value.is_open:
        # By far the commonest case.
        [only] = arriving
        steps, given = _in_words(only.steps), only.value
        return Value(
            given.value, State.INHERITED, _rule(field, only, 1, steps), only.via, steps, None, given.asked, given.forms
        )
    value = scales.strictest(field, [each.value.value for each in arriving])
    is_ordered = field in (Field.SENSITIVITY, Field.RETENTION)
    deciding = [each for each in arriving if not is_ordered or each.value.value in (value, None)]
    # The input that explains it best: one that raises a new question, else one that still waits for an answer.
    lead = min(deciding, key=lambda each: (not each.unasked, not each.value.is_open), default=None)
    forms = most_revealing(pair for each in arriving for pair in each.value.forms)
    if lead is None:
        return Value(None, State.NEEDS_REVIEW, doubt, waits_on=here)
    asked = set.intersection(*({*each.value.asked, *each.questions} for each in deciding))
    steps = _in_words(lead.steps)
    result = Value(value, State.INHERITED, _rule(field, lead, len(arriving), steps), lead.via, steps, forms=forms)
    if doubt or lead.unasked:
        # Whoever decides on a column has decided on what is merely computed from it.
        asked.add(Step.DERIVES)
        result = result._replace(state=State.NEEDS_REVIEW, waits_on=here, rule=doubt or result.rule)
    elif lead.value.is_open:
        result = result._replace(state=State.NEEDS_REVIEW, waits_on=lead.value.waits_on)
    return result._replace(asked=tuple(sorted(map(str, asked))))


@cache
def _in_words(steps: tuple[Step, ...]) -> str:
    return ", ".join(step.label for step in steps)


def _rule(field: Field, lead: Arrival, inputs: int, steps: str) -> str:
    if not lead.steps:
        return "as for the whole asset"
    combined = [_COMBINED[field]] if inputs > 1 or Step.DERIVES in lead.steps else []
    if lead.unasked:
        said = [*combined, next((_QUESTIONS[step] for step in lead.unasked if step in _QUESTIONS), "under review")]
    elif lead.value.is_open:
        said = [*combined, "waits for a decision further up"]
    elif lead.questions:
        said = [*combined, "decided further up"]
    else:
        is_class = field in (Field.SENSITIVITY, Field.PERSONAL_DATA)
        said = combined or [next((_KEPT[step] for step in lead.steps if is_class and step in _KEPT), "inherited")]
    return f"{steps}: {', '.join(said)}"


def doubt_of_class(inflows: Sequence[Inflow], arriving: Sequence[Arrival]) -> str:
    """One public input does not make public what is also computed from unclassified ones."""
    is_public = arriving and all(each.value.value == Sensitivity.PUBLIC for each in arriving)
    from_columns = sum(bool(each.steps) for each in arriving)
    return "only some of its inputs are classified" if is_public and 0 < from_columns < len(inflows) else ""


def doubt_of_retention(arriving: Sequence[Arrival], context: Collection[str]) -> str:
    """A retention's forms name the data products and legal contexts that it was last agreed in."""
    periods = {each.value.value for each in arriving if each.value.value}
    if len(periods) > 1 and any(scales.days(each) is None for each in periods):
        return f"these periods cannot be compared: {', '.join(sorted(periods))}"
    before = {term for each in arriving for term, _ in each.value.forms}
    for sort in ("legal context", "data product"):
        own = {term for term in context if term.startswith(sort)}
        others = {term for term in before if term.startswith(sort)}
        if own and others - own:
            return f"{_COMBINED[Field.RETENTION]}, crossing from {min(others - own)} to {min(own)}"
        if not own and len(others) > 1 and not any(others <= dict(each.value.forms).keys() for each in arriving):
            return f"{_COMBINED[Field.RETENTION]}, combining {' and '.join(sorted(others))}"
    return ""


def in_context(forms: Forms, context: Forms) -> Forms:
    """An asset's own product or legal context takes the place of those before it."""
    sorts = {term.split()[0] for term, _ in context}
    return tuple(sorted({*context, *(pair for pair in forms if pair[0].split()[0] not in sorts)}))


def anywhere_in(asset: AssetKey, values: Mapping[str, Fields]) -> Fields:
    """The strictest of all that an asset holds. `via` names the column."""
    found = {}
    for field in TRAVELLING:
        held = [(column, fields[field]) for column, fields in values.items() if field in fields]
        held.sort(key=lambda pair: min((form.rank for _, form in pair[1].forms), default=0))
        arriving = [Arrival(value, Port(asset, column)) for column, value in held if value.passes_on]
        if value := inherited(field, Port(asset), arriving):
            found[field] = value._replace(rule="strictest of its columns")
    return found
