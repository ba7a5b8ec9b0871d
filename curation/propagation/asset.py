"""One asset's values, from those of its sources."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from curation.propagation import descriptive, protective, quality, quasi, scales, settling
from curation.propagation.dossiers import Dossier
from curation.propagation.passages import Form, Passage
from curation.propagation.protective import Arrival
from curation.propagation.table import Outcome, Rules, Step
from curation.propagation.values import Fields, Inflow, Port, State, Value, Values, most_revealing
from lineage.governance import PROTECTIVE, WHOLE, Field, Stated, Voice
from lineage.vocabulary import AssetKey, AssetKind, Transformation

Upstream = Callable[[AssetKey, str | None], Fields]
"""The values of a column, or with None the strictest of all its asset's."""
_CLASSES = (Field.SENSITIVITY, Field.PERSONAL_DATA)


def evaluate(dossier: Dossier, upstream: Upstream, rules: Rules, with_wording: bool) -> Values:
    return _Evaluation(dossier, upstream, rules, with_wording).run()


class _Evaluation:
    def __init__(self, dossier: Dossier, upstream: Upstream, rules: Rules, with_wording: bool) -> None:
        self.dossier, self.upstream, self.rules, self.with_wording = dossier, upstream, rules, with_wording
        self.key = dossier.asset.key
        self.into: dict[str, list[Passage]] = defaultdict(list)
        for passage in dossier.passages:
            self.into[passage.target_column].append(passage)
        listed = [column.name for column in dossier.asset.columns]
        self.columns = dict.fromkeys(filter(None, (*listed, *self.into)))
        spellings = {name.lower(): name for name in self.columns} | {name: name for name in self.columns}
        self.stated: dict[str, dict[Field, list[Stated]]] = defaultdict(lambda: defaultdict(list))
        for each in sorted(dossier.stated, key=lambda each: each.voice):
            column = spellings.get(each.column) or spellings.get(each.column.lower(), each.column)
            if column and column not in self.columns and dossier.asset.complete:
                continue
            if each.field == Field.CODES:
                each = each._replace(field=Field.QUALITY_RULES, value=quality.accepting(each.value))
            self.stated[column][each.field].append(each)
        self.columns |= dict.fromkeys(filter(None, self.stated))
        self.rulings = {(each.column, each.field): each for each in dossier.rulings}
        self.context = self._context()
        categories = (
            said[Field.PERSONAL_DATA][0] for name, said in self.stated.items() if name and Field.PERSONAL_DATA in said
        )
        self.categories = scales.strictest(
            Field.PERSONAL_DATA, [scales.spelt(each.field, each.value) for each in categories]
        )

    def run(self) -> Values:
        whole = self._protected(Port(self.key), self._inflows(WHOLE), {})
        # What a column that is fully traced takes from its asset: only what was said of that.
        said = self._protected(Port(self.key), (), {}) if self.into.get(WHOLE) else whole
        values = {}
        for column in self.columns:
            here, inflows = Port(self.key, column), self._inflows(column)
            fields = self._protected(here, inflows, self._floor(column, said if self._is_traced(column) else whole))
            if held := quasi.held(column, inflows, fields.get(Field.PERSONAL_DATA)):
                fields[Field.QUASI_IDENTIFIERS] = held
            if self.with_wording:
                fields |= self._worded(here, inflows)
            if fields or whole:
                values[column] = fields
        if self.with_wording:
            whole = whole | self._worded(Port(self.key), ()) | self._description()
        return ({WHOLE: whole} if whole else {}) | values

    def _inflows(self, column: str) -> list[Inflow]:
        """Several pieces of evidence for one input count once where they agree on what it does."""
        found: dict[object, Inflow] = {}
        for passage in self.into.get(column, ()):
            source, name = passage.edge.source, passage.source_column
            fields = self.upstream(source, name)
            found.setdefault(
                (source, name, passage.steps, passage.form), Inflow(passage, Port(source, name or WHOLE), fields)
            )
        return list(found.values())

    def _is_traced(self, column: str) -> bool:
        """A `*` over an unknown table does not reach the columns that the same statement names."""
        tracing = {each.edge.process for each in self.into.get(column, ()) if not each.edge.is_uncertain}
        return all(each.edge.process in tracing for each in self.into.get(WHOLE, ()))

    def _floor(self, column: str, whole: Fields) -> Fields:
        return {field: value for field, value in whole.items() if self._holds_for(column, field, value)}

    def _holds_for(self, column: str, field: Field, value: Value) -> bool:
        """What is said of an asset holds for its columns. To exempt one is to lower it, which takes a steward."""
        own, said = self.stated.get(column, {}).get(field), self.stated.get(WHOLE, {}).get(field)
        if field == Field.POLICIES or not said or (value.state != State.SET and value.via is not None):
            return True
        if field == Field.PERSONAL_DATA and self.categories and scales.covers(field, self.categories, value.value):
            # It only sums up what its columns say.
            return False
        if not own:
            return True
        is_one_voice = own[0].voice == said[0].voice and (own[0].voice != Voice.CODE or field == Field.PERSONAL_DATA)
        return not (is_one_voice or own[0].voice <= Voice.STEWARD < said[0].voice)

    def _protected(self, here: Port, inflows: Sequence[Inflow], floor: Fields) -> Fields:
        said, fields = self.stated.get(here.column, {}), {}
        combining = quasi.doubt(inflows) if len(inflows) > 1 else ""
        present = {field for each in inflows for field in each.fields}.union(said, floor)
        for field in PROTECTIVE:
            if field not in present and not (combining and field == Field.SENSITIVITY):
                continue
            arriving = self._arrivals(field, inflows, floor)
            doubt = combining if field in _CLASSES and (arriving or field == Field.SENSITIVITY) else ""
            if field == Field.SENSITIVITY:
                doubt = doubt or protective.doubt_of_class(inflows, arriving)
            elif field == Field.RETENTION and arriving:
                doubt = protective.doubt_of_retention(arriving, dict(self.context))
            inherited = protective.inherited(field, here, arriving, doubt)
            if value := settling.protective(self._case(here, field, inherited, inflows)):
                is_retention = field == Field.RETENTION
                fields[field] = (
                    value._replace(forms=protective.in_context(value.forms, self.context)) if is_retention else value
                )
        if Field.POLICIES in present and (policies := self._policies(here, inflows, floor)):
            fields[Field.POLICIES] = policies
        return fields

    def _arrivals(self, field: Field, inflows: Sequence[Inflow], floor: Fields) -> list[Arrival]:
        arriving = protective.arrivals(field, inflows, self.rules)
        below = floor.get(field)
        return [*arriving, Arrival(below, Port(self.key))] if below and below.passes_on else arriving

    def _policies(self, here: Port, inflows: Sequence[Inflow], floor: Fields) -> Value | None:
        arriving = self._arrivals(Field.POLICIES, inflows, floor)
        own = [(each.value, Form.RAW) for each in self.stated.get(here.column, {}).get(Field.POLICIES, ())]
        forms = most_revealing((*own, *(pair for each in arriving for pair in each.value.forms)))
        via = None if own or not arriving else arriving[0].via
        names = ", ".join(name for name, _ in forms)
        return Value(names, State.SET if own else State.INHERITED, "", via, forms=forms) if forms else None

    def _worded(self, here: Port, inflows: Sequence[Inflow]) -> Fields:
        said, found = self.stated.get(here.column, {}), {}
        for field in (Field.DESCRIPTION, Field.UNIT):
            inherited = None
            if inflows and (len(inflows) > 1 or field in inflows[0].fields):
                has_own = field == Field.DESCRIPTION and field in said
                inherited = descriptive.inherited(field, here, inflows, self.rules, has_own)
            if inherited or field in said:
                found[field] = settling.descriptive(self._case(here, field, inherited, inflows))
        own = found.get(Field.DESCRIPTION)
        if unstated := descriptive.unstated_hash(here, inflows, own and own.value):
            case = self._case(here, Field.DESCRIPTION, unstated, inflows)
            found[Field.DESCRIPTION] = unstated._replace(basis=case.basis)
        inherited = quality.inherited(here, inflows, self.rules, self.dossier.reading)
        if inherited or Field.QUALITY_RULES in said:
            found[Field.QUALITY_RULES] = settling.quality_rules(
                self._case(here, Field.QUALITY_RULES, inherited, inflows)
            )
        return {field: value for field, value in found.items() if value}

    def _description(self) -> Fields:
        """Only a dataset that copies another is described by that one's words."""
        reads = [edge for edge in self.dossier.reading.reads if edge.source != self.key and not edge.meaning.idle]
        if self.key.kind != AssetKind.DATASET or Field.DESCRIPTION in self.stated.get(WHOLE, {}):
            return {}
        described = [
            (edge, value)
            for edge in reads
            if (value := self.upstream(edge.source, WHOLE).get(Field.DESCRIPTION)) and value.value
        ]
        if not described:
            return {}
        (edge, value), steps = described[0], {step for each in reads for step in each.transformations}
        if Transformation.JOINS in steps:
            return {Field.DESCRIPTION: Value(None, State.NONE, "joins: no dataset's description is copied")}
        copies = all(set(each.steps) <= {Step.PROJECTS, Step.RENAMES} for each in self.dossier.passages)
        step = Step.RENAMES if steps else Step.PROJECTS
        is_copy = copies and steps <= {Transformation.FILTERS} and len({each.source for each in reads}) == 1
        if not is_copy or self.rules.outcome(step, Field.DESCRIPTION) not in (Outcome.INHERIT, Outcome.CHECK_WORDING):
            return {Field.DESCRIPTION: Value(None, State.NONE, "it is no plain copy: write anew")}
        words, remark = ("filters", ", check the wording") if steps else ("projects", "")
        return {
            Field.DESCRIPTION: Value(
                value.value, State.INHERITED, f"{words}: inherited{remark}", Port(edge.source), words
            )
        }

    def _case(self, here: Port, field: Field, inherited: Value | None, inflows: Sequence[Inflow]) -> settling.Case:
        stated = self.stated.get(here.column, {}).get(field, ())
        return settling.Case(here, field, stated, inherited, inflows, self.rulings.get((here.column, field)))

    def _context(self) -> tuple[tuple[str, Form], ...]:
        said = self.stated.get(WHOLE, {})
        found = [
            f"{field.label} {term}"
            for field in (Field.LEGAL_CONTEXT, Field.DATA_PRODUCT)
            for each in said.get(field, ())
            if each.voice == said[field][0].voice
            for term in scales.terms(each.value)
        ]
        return tuple((term, Form.RAW) for term in sorted(set(found)))
