"""Which value stands: a steward's outranks code's, which outranks an inherited one. Disagreement is a conflict."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from curation.propagation import quality, scales
from curation.propagation.passages import Form
from curation.propagation.values import Inflow, Port, State, Value
from lineage.governance import Field, Ruling, Stated, Voice


class Case(NamedTuple):
    """All that bears on one field of one column."""

    here: Port
    field: Field
    stated: Sequence[Stated]
    """Best ranked first."""
    inherited: Value | None
    inflows: Sequence[Inflow]
    ruling: Ruling | None

    @property
    def basis(self) -> str:
        """All but the steward's own word, and whether anything further up is still open."""
        inherited = self.inherited
        parts = (
            sorted({each.value.lower() for each in self.stated if each.voice >= Voice.CODE}),
            inherited and (inherited.value, [f"{term} {form}" for term, form in inherited.forms]),
            sorted(
                (each.port.asset.name, each.port.column, each.passage.words, each.passage.edge.expression)
                for each in self.inflows
                if self.field in each.fields or Field.QUASI_IDENTIFIERS in each.fields
            ),
            inherited.rule if inherited and inherited.state == State.CONFLICT else "",
        )
        return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()

    def ruled(self, basis: str) -> Ruling | None:
        return self.ruling if self.ruling and self.ruling.basis == basis and self.ruling.is_confirmed else None


def protective(case: Case) -> Value | None:
    field, inherited = case.field, case.inherited
    if not case.stated:
        return _confirmed(case, inherited)
    top, basis = case.stated[0], case.basis
    said = [(scales.spelt(field, each.value), each) for each in case.stated]
    own = None if top.voice == Voice.EARLIER_CODE else said[0][0]
    if own == scales.UNSPECIFIED and top.voice != Voice.PROPOSAL:
        # "Yes" does not contradict those who name the categories.
        own = (
            scales.strictest(field, [inherited and inherited.value, *(value for value, _ in said if value != own)])
            or own
        )
    against = [(value, each.origin) for value, each in said if not scales.covers(field, own, value)]
    is_overruled = bool(inherited and not scales.covers(field, own, inherited.value))
    if top.voice == Voice.EARLIER_CODE and inherited:
        # Code that no longer repeats what it inherits anyway has lowered nothing.
        if all(scales.covers(field, inherited.value, value) for value, _ in against):
            return _confirmed(case, inherited)
    elif inherited and is_overruled:
        against.append((inherited.value, f"inherited from {_name(inherited.via)}"))
    result = Value(own, State.SET, top.origin, basis=basis)
    if inherited:
        # Its path shows where such data would have come from anyway.
        result = result._replace(asked=inherited.asked, via=inherited.via, steps=inherited.steps)
    if top.voice == Voice.PROPOSAL or (top.voice == Voice.STEWARD and case.ruled(basis)):
        return _in_its_forms(case, result)
    # A steward's lower value holds against what was there when they set it, and not against what has come since.
    may_lower = top.voice == Voice.STEWARD and (case.ruling is None or case.ruling.basis == basis)
    weaker_code = [
        (value, each.origin)
        for value, each in said
        if each.voice == Voice.CODE
        and each is not top
        and value != scales.UNSPECIFIED
        and not scales.covers(field, value, own)
    ]
    if against or weaker_code:
        result = _conflict(case, result, against or weaker_code, keeps_own=may_lower or not against)
    elif field == Field.SENSITIVITY and not scales.is_level(top.value):
        rule = f"{top.origin} as '{top.value[:60]}', which is no level, so the highest applies"
        return _confirmed(
            case, _in_its_forms(case, result._replace(state=State.NEEDS_REVIEW, rule=rule, waits_on=case.here))
        )
    return _in_its_forms(case, result)


def _conflict(case: Case, result: Value, against: Sequence[tuple[str | None, str]], keeps_own: bool) -> Value:
    top, inherited = case.stated[0], case.inherited
    strictest = scales.strictest(case.field, [result.value, *(value for value, _ in against)])
    value, origin = next((pair for pair in against if pair[0] == strictest), against[0])
    own = "nothing is said now" if top.voice == Voice.EARLIER_CODE else f"{result.value or scales.NONE} is {top.origin}"
    rule = f"{own}, but {value or scales.NONE} {'was' if origin.startswith('once') else 'is'} {origin}"
    result = result._replace(state=State.CONFLICT, waits_on=case.here, rule=rule)
    if inherited and origin.startswith("inherited"):
        # Deciding further up may end the conflict.
        waits_on = inherited.waits_on if len(against) == 1 and inherited.is_open else case.here
        result = result._replace(waits_on=waits_on)
    return result if keeps_own else result._replace(value=strictest, rule=f"{rule}. The stricter applies for now")


def _in_its_forms(case: Case, result: Value) -> Value:
    """Saying that a hash is restricted does not make it raw."""
    arriving = case.inherited.forms if case.inherited else ()
    if case.field in (Field.ALLOWED_USE, Field.RETENTION) or result.value is None:
        return result
    own = [result.value] if case.field == Field.SENSITIVITY else scales.terms(result.value)
    known = dict(arriving)
    # Lowered data is still in the form that it came in.
    stricter = [form for term, form in arriving if not scales.covers(case.field, result.value, term)]
    usual = min(stricter, key=lambda form: form.rank, default=Form.RAW)
    forms = {term: known.get(term, usual) for term in own}
    if case.field == Field.SENSITIVITY:
        forms |= {term: form for term, form in arriving if scales.covers(case.field, result.value, term)}
    return result._replace(forms=tuple(sorted(forms.items())))


def descriptive(case: Case) -> Value | None:
    """Two wordings of one description are no conflict."""
    field, inherited = case.field, case.inherited
    if not case.stated:
        return _confirmed(case, inherited)
    top = case.stated[0]
    result = Value(None if top.value.lower() == scales.NONE else top.value, State.SET, top.origin)
    others = [(each.value, each.origin) for each in case.stated[1:]]
    if inherited and inherited.value and inherited.state == State.INHERITED:
        others.append((inherited.value, f"inherited from {_name(inherited.via)}"))
    differing = [pair for pair in others if field == Field.UNIT and pair[0].casefold() != top.value.casefold()]
    if inherited and inherited.state == State.CONFLICT:
        return _disputed(case, result._replace(via=inherited.via, steps=inherited.steps), inherited.rule)
    if differing:
        return _disputed(case, result, f"{top.value} is {top.origin}, but {differing[0][0]} is {differing[0][1]}")
    return result


def quality_rules(case: Case) -> Value | None:
    """Rules add up, unless a steward lists them. Only code lists can contradict each other."""
    inherited = case.inherited
    if not case.stated:
        return _confirmed(case, inherited)
    top = case.stated[0]
    if top.value.lower() == scales.NONE:
        return Value(None, State.SET, top.origin)
    own_codes = next(filter(None, (quality.codes(each.value) for each in case.stated)), "")
    sure = inherited.value if inherited and inherited.state == State.INHERITED else None
    found = quality.rules_in(sure).union(*(quality.rules_in(each.value) for each in case.stated))
    found = frozenset(rule for rule in found if not own_codes or quality.codes(rule) in ("", own_codes))
    result = Value(quality.listed(found - {scales.NONE}), State.SET, top.origin)
    declared = {quality.codes(each.value) for each in case.stated} - {"", own_codes}
    if declared:
        return _disputed(case, result, f"the codes {own_codes} are {top.origin}, but others list {min(declared)}")
    return result


def _disputed(case: Case, result: Value, rule: str) -> Value:
    basis = case.basis
    if case.ruled(basis):
        return result._replace(basis=basis)
    return result._replace(state=State.CONFLICT, rule=rule, waits_on=case.here, basis=basis)


def _confirmed(case: Case, value: Value | None) -> Value | None:
    if value is None or not (value.is_open or case.ruling):
        return value
    basis = case.basis
    if value.is_open and (ruling := case.ruled(basis)):
        rule = f"{value.rule.partition(':')[0]}: confirmed by {ruling.by}"
        return value._replace(
            state=State.INHERITED if value.value else State.NONE, rule=rule, waits_on=None, basis=basis
        )
    return value._replace(basis=basis)


def _name(port: Port | None) -> str:
    return ".".join(filter(None, (port.asset.name, port.column))) if port else "its inputs"
