"""What opens under the picture when a card or a link is clicked."""

from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from django.urls import reverse

from lineage.batch import Edge
from lineage.explorer import evidence, sentences
from lineage.explorer.answer import Answer
from lineage.explorer.controls import Choice
from lineage.explorer.diagram import Card, Change, Link
from lineage.explorer.question import Direction, Level, Question
from lineage.gap_reasons import grouped
from lineage.vocabulary import AssetKey

_LISTED = 200


def panel(answer: Answer, card: str, link: str) -> dict[str, Any]:
    if link in answer.diagram.links:
        return _about_link(answer, answer.diagram.links[link])
    return _about_card(answer, answer.diagram.cards[card]) if card in answer.diagram.cards else {}


def _about_link(answer: Answer, link: Link) -> dict[str, Any]:
    question, cards, pairs = answer.question, answer.diagram.cards, evidence.pairs_of(link)
    actions = []
    if link.between and (source := cards[link.source.card].key) and (target := cards[link.target.card].key):
        actions.append(Choice("Unfold every path", question.about_asset(source, to=target.full_reference).url()))
    if not question.compare and (began := _around_beginning(question, link.edges)):
        actions.append(Choice("What changed when it began", began.url()))
    return {
        "link": link,
        "heading": f"{answer.diagram.spelt(link.source)} → {answer.diagram.spelt(link.target)}",
        "change": link.change,
        "change_in_words": _change_in_words(answer, link.change),
        "actions": actions,
        "dossiers": evidence.dossiers(answer, link),
        "more": max(len(pairs) - evidence.PAIRS_SHOWN, 0),
    }


def _around_beginning(question: Question, edges: list[Edge]) -> Question | None:
    began = max((edge.valid_from for edge in edges if edge.valid_from), default=None)
    if began is None:
        return None
    return question.but(at=began.isoformat(), compare=(began - timedelta(seconds=1)).isoformat(), open=())


def _change_in_words(answer: Answer, change: Change | None) -> str:
    earlier, later = sentences.day(answer.dates[0]), sentences.day(answer.dates[-1])
    return {
        None: "",
        Change.ADDED: f"Part of this lineage as of {later}, but not as of {earlier}.",
        Change.REMOVED: f"Part of this lineage as of {earlier}, but not as of {later}.",
        Change.CHANGED: f"Its evidence differs between {earlier} and {later}.",
    }[change]


def _about_card(answer: Answer, card: Card) -> dict[str, Any]:
    question, key = answer.question, card.key
    graph = answer.graphs[0 if card.change == Change.REMOVED else -1]
    node = graph.nodes([key]).get(key) if key else None
    if key:
        columns = node.asset.columns if node else ()
        noun, parts = "Trace a column", [(each.name, key, each.name) for each in columns]
    else:
        members = sorted(card.members) or _touched_by(answer, card)
        noun, parts = "Its assets", [(member.name, member, "") for member in members]
    return {
        "card": card,
        "heading": card.label,
        "change": card.change,
        "change_in_words": _change_in_words(answer, card.change),
        "description": node.asset.description if node else "",
        "actions": _actions_on_asset(answer, key) if key else _actions_on_group(answer, card),
        "noun": noun,
        "parts": [Choice(text, question.about_asset(its, column=name).url()) for text, its, name in parts[:_LISTED]],
        "more": max(len(parts) - _LISTED, 0),
        "gaps": grouped(gap.to_json() for gap in card.gaps[:_LISTED]),
    }


def _touched_by(answer: Answer, process: Card) -> list[AssetKey]:
    links = (link for link in answer.diagram.links.values() if process.id in (link.source.card, link.target.card))
    return sorted({key for link in links for edge in link.edges for key in (edge.source, edge.target)})


def _actions_on_asset(answer: Answer, key: AssetKey) -> list[Choice]:
    question, subject = answer.question, answer.subject
    about = question.about_asset(key, level=Level.PROCESS if answer.level == Level.PROCESS else None)
    actions = [
        Choice("Centre on it", about.url()),
        Choice("Its upstream", about.but(direction=Direction.UPSTREAM).url()),
        Choice("Its downstream", about.but(direction=Direction.DOWNSTREAM).url()),
    ]
    if subject and subject.asset.key != key:
        between = question.about(asset=question.asset, column=question.column, to=key.full_reference)
        actions.append(Choice(f"Paths between it and {sentences.name_of(subject)}", between.url()))
    return [*actions, Choice("Open its page", _page_of(key, question))]


def _actions_on_group(answer: Answer, card: Card) -> list[Choice]:
    if card.members:
        return [Choice("Open this system", answer.question.about(system=card.label).url())]
    if card.job:
        return [Choice("Open the job", reverse("job", args=[card.job]))]
    written = next(link.edges[0].target for link in answer.diagram.links.values() if link.source.card == card.id)
    return [Choice("Open the page of what it builds", _page_of(written, answer.question))]


def _page_of(key: AssetKey, question: Question) -> str:
    return f"{reverse('asset-by-name')}?{urlencode(key._asdict() | {'env': question.env})}"
