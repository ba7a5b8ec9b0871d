"""The explorer's switches. Each is a link to another question, so every view has an address."""

import re
from typing import Any, NamedTuple

from lineage.explorer.answer import Answer
from lineage.explorer.bounds import Side, side_name
from lineage.explorer.diagram import Card
from lineage.explorer.drawing import Addresses
from lineage.explorer.levels import asset_cards, systems_of
from lineage.explorer.question import MAX_OPENED, Direction, Level, Question, View

_DAY = re.compile(r"(\d{4}-\d\d-\d\d)?")
_DEPTHS = (1, 2, 3)
_CONFIDENCES = (0, 0.5, 0.8, 0.9, 1)


class Choice(NamedTuple):
    label: str
    url: str
    is_current: bool = False


def switches(answer: Answer) -> dict[str, list[Choice]]:
    question = answer.question

    def choice(label: str, is_current: bool, **changes: Any) -> Choice:
        return Choice(label[0].upper() + label[1:], question.but(**changes).url(), is_current)

    found = {"Level": [choice(each.label, each == answer.level, level=each, system="", open=()) for each in Level]}
    if answer.subject and not answer.goal:
        directions = (Direction.UPSTREAM, Direction.BOTH, Direction.DOWNSTREAM)
        found["Direction"] = [choice(each, each == question.direction, direction=each) for each in directions]
        depths = [*sorted({*_DEPTHS, question.depth or 1}), None]
        found["Steps"] = [choice(str(each or "all"), each == question.depth, depth=each, open=()) for each in depths]
    if answer.subject and answer.traces_columns:
        follows = (("values and rows", False), ("values only", True))
        found["Follow"] = [choice(label, only == question.values_only, values_only=only) for label, only in follows]
    return found | {"View": [choice(each, each == question.view, view=each) for each in View]}


def trail(answer: Answer) -> list[Choice]:
    """The way back up, from a column to its asset, its system and everything."""
    question, subject, graph = answer.question, answer.subject, answer.graphs[-1]
    steps = [Choice("All systems", question.about().url())] if subject or question.system else []
    if subject:
        [system] = systems_of(graph, asset_cards(graph, [subject.asset.key]).values()).values()
        steps.append(Choice(system.label, question.about(system=system.label).url()))
        if subject.column or answer.goal:
            label = subject.asset.label or subject.asset.key.name
            steps.append(Choice(label, question.about_asset(subject.asset.key).url()))
    return steps


def addresses(question: Question) -> Addresses:
    def column(card: Card, name: str) -> str:
        return question.about_asset(card.key, column=name).url() if card.key else ""

    def expand(side: Side) -> str:
        opened = (*question.open, side_name(side))
        return f"{question.but(open=opened).url()}#card-{side[0]}" if len(opened) <= MAX_OPENED else ""

    def collapse(side: Side) -> str:
        opened = tuple(name for name in question.open if name != side_name(side))
        return f"{question.but(open=opened).url()}#card-{side[0]}" if opened != question.open else ""

    return Addresses(
        lambda card: question.url(card=card.id), column, lambda link: question.url(link=link.id), expand, collapse
    )


def forms(question: Question) -> dict[str, Any]:
    """Each form carries, unseen, what the other one sets."""
    subject = {"asset", "column", "to", "system", "level", "direction", "depth", "values_only", "view", "cards"}
    dates = (
        ("at", "True then", question.at),
        ("known_at", "Known then", question.known_at),
        ("compare", "Compare with", question.compare),
    )
    cleared = Question(env=question.env).but(**{name: getattr(question, name) for name in subject})
    return {
        "kept_by_search": question.about().parameters(),
        "kept_by_filters": [(name, value) for name, value in question.parameters() if name in subject],
        "confidences": sorted({*_CONFIDENCES, question.confidence}),
        # A date field cannot hold a time.
        "dates": [(*date, bool(_DAY.fullmatch(date[2]))) for date in dates],
        "clear_url": cleared.url() if cleared != question.but(open=()) else "",
    }
