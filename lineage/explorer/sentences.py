"""An answer in words: what it is, and what it leaves out. The page, the SVG file and the command say the same."""

from collections import Counter
from datetime import datetime, time

from lineage.explorer.answer import Answer
from lineage.explorer.bounds import Shown
from lineage.explorer.diagram import Change
from lineage.explorer.question import Direction, Level
from lineage.explorer.walk import MAX_HOPS
from lineage.names import Found
from lineage.vocabulary import AssetKind
from lineage.wording import counted, joined

_NOUNS = {Level.SYSTEM: "system", Level.KPI: "KPI", Level.REPORT: "report", Level.AI: "AI asset"}


def title(answer: Answer) -> str:
    if answer.subject and answer.goal:
        return f"Paths between {name_of(answer.subject)} and {name_of(answer.goal)}"
    if answer.subject:
        return name_of(answer.subject)
    plural = {Level.PROCESS: "processes", Level.COLUMN: "columns"}.get(answer.level, f"{_noun(answer)}s")
    return answer.question.system or f"All {plural}"


def name_of(found: Found) -> str:
    return ".".join(filter(None, (found.asset.label or found.asset.key.name, found.column)))


def _noun(answer: Answer) -> str:
    return _NOUNS.get(answer.level, "asset")


def day(moment: datetime | None) -> str:
    if moment is None:
        return "now"
    clock = "" if moment.time() == time() else f" {moment:%H:%M:%S}".removesuffix(":00") + " UTC"
    return f"{moment.day} {moment:%b %Y}{clock}"


def setting(answer: Answer) -> str:
    """The environment, the dates and the filters."""
    question, (at, known_at) = answer.question, answer.question.moment
    dates = " compared with ".join(map(day, answer.dates))
    if known_at:
        dates = f"as true on {dates} and known on {day(known_at)}" if at else f"as known on {dates}"
    elif at or question.compare:
        dates = f"as true on {dates}"
    filters = (
        question.hides_evidence and f"only {joined(list(question.evidence))} evidence",
        question.confidence and f"confidence at least {question.confidence:.0%}",
        question.values_only and answer.traces_columns and "values only",
    )
    return ", ".join([f"In {question.env}", dates, *(str(each) for each in filters if each)]) + "."


def summary(answer: Answer) -> str:
    if answer.question.compare:
        changes = Counter(link.change for link in answer.links)
        counts = [f"{counted(changes[change], 'link')} {change}" for change in Change if changes[change]]
        return f"{joined(counts)}." if counts else "No link differs between the two dates."
    if absent := [
        each for each in (answer.subject, answer.goal) if each and not answer.graphs[0].nodes([each.asset.key])
    ]:
        when = "Weir did not know of it" if answer.question.known_at else "it was not in the catalog"
        return f"{name_of(absent[0])} has no lineage at this date, as {when} then."
    if answer.subject and answer.goal:
        return _about_paths(answer, answer.subject, answer.goal)
    if answer.subject:
        sides = {Direction.UPSTREAM: [True], Direction.DOWNSTREAM: [False]}.get(
            answer.question.direction, [True, False]
        )
        text = joined([_about_side(answer, upstream) for upstream in sides])
        within = f", within {counted(answer.depth, 'step')}" if answer.depth else ""
        return f"{text[0].upper()}{text[1:]}{within}."
    kinds = Counter(card.kind for card in answer.cards)
    things = [counted(kinds[kind], kind.label, kind.plural) for kind in AssetKind if kinds[kind]]
    return f"{joined(things)}, with {counted(len(answer.links), 'link')}." if things else "Nothing is known here."


def _about_side(answer: Answer, upstream: bool) -> str:
    reached = {link.ways[upstream].onward.card for link in answer.links if upstream in link.ways}
    cards = [answer.diagram.cards[name] for name in reached - {answer.diagram.centres[0].card}]
    count, noun = sum(bool(card.key or card.members) for card in cards), _noun(answer)
    text = f"{counted(count, noun) if count else f'no known {noun}'} {'upstream' if upstream else 'downstream'}"
    by_value = {
        link.ways[upstream].onward.card for link in answer.links if upstream in link.ways and not link.is_indirect
    }
    by_rows = sum(bool(card.key) and card.id not in by_value for card in cards)
    share = "" if by_rows == count else f"{by_rows:,} "
    return f"{text} ({share}only through filters or joins)" if by_rows else text


def _about_paths(answer: Answer, subject: Found, goal: Found) -> str:
    if not answer.paths:
        return "No known path joins them, in either direction."
    start, end = map(name_of, (goal, subject) if answer.is_reversed else (subject, goal))
    many = f"{'More than ' if answer.has_more_paths else ''}{counted(len(answer.paths), 'path')}"
    shortest = "It" if len(answer.paths) == 1 else "The shortest"
    return f"{many} from {start} to {end}. {shortest} has {counted(len(answer.paths[0]), 'step')}."


def left_out(answer: Answer) -> list[str]:
    """What no view of this answer shows."""
    deeper, gaps = len(answer.diagram.links) - len(answer.links), len(answer.gaps)
    notes = (
        deeper and f"Beyond {counted(answer.depth or 0, 'step')}: {counted(deeper, 'more link')}.",
        answer.folded and f"Left out at this level: {counted(answer.folded, 'asset')} of other kinds.",
        answer.filtered and f"The filters hide {counted(answer.filtered, 'link')}, and whatever lies beyond.",
        answer.is_unfinished and f"The search stopped after {MAX_HOPS:,} edges, so more may lie beyond.",
        gaps and f"Weir could not analyse everything here ({counted(gaps, 'gap')}), so links may be missing.",
    )
    return [str(note) for note in notes if note]


def not_drawn(answer: Answer, shown: Shown) -> str:
    cards, links = answer.cards, answer.links
    drawn_cards, drawn_links = (
        sum(each.id in shown.ports for each in cards),
        sum(each.id in shown.links for each in links),
    )
    if (drawn_cards, drawn_links) == (len(cards), len(links)):
        return ""
    return (
        f"Drawn: {drawn_cards:,} of {counted(len(cards), 'card')} and {drawn_links:,} of {counted(len(links), 'link')}."
    )
