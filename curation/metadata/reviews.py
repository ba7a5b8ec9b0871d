"""The open values, one line for each column where a decision is due, with how much waits below it."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from django.db.models import F, QuerySet

from curation.metadata.lookup import port_json
from curation.models.metadata import OpenValue
from curation.propagation import descriptive
from curation.propagation.values import Port, State
from lineage.governance import INHERITED, Field
from lineage.models import Asset
from lineage.store.bulk import among
from lineage.vocabulary import Sensitivity, criticality_rank, highest_criticality

_GRAVITY = {level.value: -rank for rank, level in enumerate(Sensitivity)}


class Question(NamedTuple):
    field: Field
    state: State
    value: str | None
    rule: str
    basis: str
    below: int

    @property
    def can_be_accepted(self) -> bool:
        """As it stands, without writing anything."""
        return self.state == State.NEEDS_REVIEW and not self.rule.startswith(descriptive.HASH_RULE)


class Review(NamedTuple):
    asset: Asset
    column: str
    questions: list[Question]
    feeds: str | None
    """The highest criticality among it and what waits for it."""

    @property
    def below(self) -> int:
        return max(each.below for each in self.questions)

    def to_json(self) -> dict[str, Any]:
        owner = self.asset.owner and self.asset.owner.name
        questions = [each._asdict() for each in self.questions]
        return port_json(Port(self.asset.key, self.column)) | {
            "owner": owner,
            "feeds_criticality": self.feeds,
            "questions": questions,
        }


def due(environment: str) -> QuerySet[OpenValue]:
    return OpenValue.objects.filter(environment=environment, asset=F("due_at"), column=F("due_at_column"))


def open_reviews(environment: str, field: str = "", state: str = "", team: str = "") -> list[Review]:
    """The most protected first; then by what they feed, and by how much one decision settles."""
    wanted = {
        "field": field and Field.parse(field),
        "state": state and State.parse(state),
        "asset__owner__key": team.casefold(),
    }
    rows = due(environment).filter(**{name: value for name, value in wanted.items() if value})
    below, fed = Counter[tuple[int, str, str]](), defaultdict(set)
    everything = OpenValue.objects.filter(environment=environment)
    for pk, column, name, level in everything.values_list("due_at", "due_at_column", "field", "asset__criticality"):
        below[pk, column, name] += 1
        fed[pk, column].add(level)
    questions = defaultdict(list)
    for row in rows:
        waiting = below[row.asset_id, row.column, row.field] - 1
        question = Question(Field(row.field), State(row.state), row.value, row.rule, row.basis, waiting)
        questions[row.asset_id, row.column].append(question)
    assets = Asset.objects.select_related("owner").filter(pk__in=among({pk for pk, _ in questions})).in_bulk()
    found = [
        Review(assets[pk], column, sorted(its, key=_by_field), highest_criticality(fed[pk, column]))
        for (pk, column), its in questions.items()
    ]
    return sorted(found, key=_consequence)


def _by_field(question: Question) -> int:
    return INHERITED.index(question.field)


def _consequence(review: Review) -> tuple[object, ...]:
    lead = review.questions[0]
    gravity = _GRAVITY.get(lead.value or "", min(_GRAVITY.values())) if lead.field == Field.SENSITIVITY else 0
    is_conflict = any(each.state == State.CONFLICT for each in review.questions)
    return (
        not is_conflict,
        _by_field(lead),
        gravity,
        criticality_rank(review.feeds),
        -review.below,
        review.asset.name,
        review.column,
    )
