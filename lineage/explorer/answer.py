"""Answers a question with everything that it reaches. Choosing what fits a picture comes later."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from django.utils import timezone

from accounts.errors import BadInput
from lineage import names
from lineage.batch import Gap
from lineage.explorer import comparison, levels
from lineage.explorer.diagram import Card, Diagram, End, Link, card_id
from lineage.explorer.following import Part, Place
from lineage.explorer.overview import Overview
from lineage.explorer.paths import PATHS_LISTED, Path, leading_to
from lineage.explorer.question import Direction, Level, Moment, Question
from lineage.explorer.subject import find_subject
from lineage.explorer.walk import Reach, walk
from lineage.keeping import KeptGraph
from lineage.names import Found
from lineage.store.graph import StoredGraph
from lineage.vocabulary import AssetKey, AssetKind


@dataclass
class Answer:
    question: Question
    level: Level
    graphs: list[StoredGraph]
    """One, or the earlier and the later of two."""
    subject: Found | None = None
    goal: Found | None = None
    diagram: Diagram = field(default_factory=Diagram)
    dates: list[datetime | None] = field(default_factory=list)
    """Of the graphs. None is now."""
    paths: list[Path] = field(default_factory=list)
    has_more_paths: bool = False
    is_reversed: bool = False
    """The paths lead from the goal to the subject."""
    folded: int = 0
    """Assets that were reached but are not of this level."""
    filtered: int = 0
    is_unfinished: bool = False
    gaps: list[Gap] = field(default_factory=list)
    """The analysis gaps of all that was reached, folded or not."""

    @property
    def depth(self) -> int | None:
        """Steps are counted from one centre."""
        return self.question.depth if self.subject and not self.goal else None

    @property
    def links(self) -> list[Link]:
        return [link for link in self.diagram.links.values() if self.depth is None or link.step <= self.depth]

    @property
    def cards(self) -> list[Card]:
        if self.depth is None:
            return list(self.diagram.cards.values())
        ends = (*self.diagram.centres, *(end for link in self.links for end in (link.source, link.target)))
        return [self.diagram.cards[name] for name in dict.fromkeys(end.card for end in ends)]

    @property
    def traces_columns(self) -> bool:
        return self.level == Level.COLUMN or any(each and each.column for each in (self.subject, self.goal))


def ask(question: Question, trust_full_names: bool = False) -> Answer:
    moments = [question.moment]
    if question.compare:
        now = timezone.now()
        moments = sorted([*moments, question.compared_moment], key=lambda moment: _date_of(moment) or now)
    graphs = [_graph_at(moment, question) for moment in moments]
    directories = graphs[::-1] + ([] if (None, None) in moments else [StoredGraph(question.env)])
    subject = find_subject(question.asset, question.column, directories, trust_full_names) if question.asset else None
    goal = find_subject(question.to, "", directories, trust_full_names) if question.to else None
    if subject and not goal and subject.asset.attributes.get("contains"):
        return ask(question.but(asset="", column="", system=subject.asset.label or subject.asset.key.name))
    if subject and goal and (subject.asset.key, subject.column) == (goal.asset.key, goal.column):
        raise BadInput("A path needs two different ends.")
    answer = Answer(question, _level(question, subject, goal), graphs, subject, goal)
    answer.dates = [_date_of(moment) for moment in moments]
    diagrams = [diagram_of(answer, graph) for graph in graphs]
    if question.system and not any(diagram.cards for diagram in diagrams):
        _refuse_unknown_system(answer, directories[-1])
    answer.diagram = diagrams[0]
    if question.compare:
        since = answer.dates[0] or timezone.now()
        rewired = set() if answer.traces_columns else comparison.rewired_pairs(diagrams, graphs, since, question)
        answer.diagram = comparison.merged(diagrams[0], diagrams[1], rewired)
    return answer


def _graph_at(moment: Moment, question: Question) -> StoredGraph:
    return StoredGraph(question.env, *moment) if question.asset or any(moment) else KeptGraph(question.env)


def _date_of(moment: Moment) -> datetime | None:
    return moment[0] or moment[1]


def _level(question: Question, subject: Found | None, goal: Found | None) -> Level:
    if question.system:
        return Level.DATASET
    if question.level or not subject:
        return question.level or Level.SYSTEM
    return Level.COLUMN if subject.column or (goal and goal.column) else Level.DATASET


def diagram_of(answer: Answer, graph: StoredGraph, max_steps: int | None = None) -> Diagram:
    """Also notes on the answer what the diagram leaves out."""
    diagram = _walked(answer, graph, max_steps) if answer.subject else _everything(answer, graph)
    return levels.through_processes(diagram) if answer.level == Level.PROCESS else diagram


def _walked(answer: Answer, graph: StoredGraph, max_steps: int | None) -> Diagram:
    centres, reaches = _reaches(answer, graph, max_steps)
    with_columns, kinds = answer.level == Level.COLUMN, answer.level.consumers
    ends = {place.key for place in centres}
    keys = ends | {hop.onward.key for reach in reaches for hop in reach.all_hops()}
    kept = {key for key in keys if not kinds or key.kind in kinds or key in ends}
    diagram = Diagram(levels.asset_cards(graph, kept))
    diagram.centres = [End(card_id(key), port if with_columns else None) for key, port in centres]
    filtered: dict[AssetKey, set[AssetKey]] = defaultdict(set)
    for reach in reaches:
        if kinds:
            levels.link_consumers(diagram, reach, kept)
        else:
            levels.link_assets(diagram, reach, with_columns)
        for key, neighbours in reach.filtered.items():
            filtered[key] |= neighbours
        for key in reach.unfinished & kept:
            diagram.cards[card_id(key)].unfinished = True
    for key in filtered.keys() & kept:
        diagram.cards[card_id(key)].filtered = len(filtered[key])
    if not (reaches[-1].upstream or answer.goal):
        _mark_last(diagram, reaches[-1])
    answer.folded, answer.filtered = len(keys - kept), sum(map(len, filtered.values()))
    answer.is_unfinished |= any(reach.unfinished for reach in reaches)
    answer.gaps = _analysis_gaps(graph.gaps_around(keys))
    for gap in answer.gaps:
        if gap.asset and (card := diagram.cards.get(card_id(gap.asset))):
            card.gaps.append(gap)
    if answer.level == Level.SYSTEM:
        return levels.rolled_up(diagram, levels.systems_of(graph, diagram.cards.values()))
    return diagram


def _analysis_gaps(gaps: Iterable[Gap]) -> list[Gap]:
    return [gap for gap in dict.fromkeys(gaps) if gap.reason.makes_unknown]


def _mark_last(diagram: Diagram, reach: Reach) -> None:
    going_on = {place.key for place, hops in reach.hops.items() if hops or place.port == Part.NAMED}
    for key in {place.key for place in reach.hops} - going_on - reach.unfinished:
        if key.kind == AssetKind.DATASET and not reach.filtered.get(key) and card_id(key) in diagram.cards:
            diagram.cards[card_id(key)].is_last = not diagram.cards[card_id(key)].note


def _reaches(answer: Answer, graph: StoredGraph, max_steps: int | None) -> tuple[list[Place], list[Reach]]:
    question, whole = answer.question, Part.WHOLE if answer.traces_columns else None
    ends = [Place(each.asset.key, each.column or whole) for each in (answer.subject, answer.goal) if each]
    if not answer.goal:
        sides = {Direction.UPSTREAM: [True], Direction.DOWNSTREAM: [False]}.get(question.direction, [True, False])
        return ends, [walk(graph, ends[0], upstream, question, max_steps) for upstream in sides]
    question = question.but(tests=question.tests or any(end.key.kind == AssetKind.TEST for end in ends))
    tried = []
    for start, goal in (ends, ends[::-1]):
        reach, found = leading_to(walk(graph, start, False, question), goal)
        tried.append(reach)
        if found:
            break
    answer.paths, answer.has_more_paths = found[:PATHS_LISTED], len(found) > PATHS_LISTED
    answer.is_reversed = bool(found) and start != ends[0]
    return ([start, goal], [reach]) if found else (ends, tried)


def _everything(answer: Answer, graph: StoredGraph) -> Diagram:
    if answer.level == Level.COLUMN:
        return Diagram()
    answer.gaps = _analysis_gaps(graph.gaps())
    overview = Overview(graph, answer.question, answer.level, answer.gaps)
    answer.filtered = overview.filtered
    if not answer.question.system:
        return overview.systems() if answer.level == Level.SYSTEM else overview.assets()
    inside = overview.inside(answer.question.system)
    answer.gaps = [gap for gap in answer.gaps if gap.unbounded or (gap.asset and card_id(gap.asset) in inside.cards)]
    return inside


def _refuse_unknown_system(answer: Answer, today: StoredGraph) -> None:
    known = sorted(card.label for card in Overview(today, answer.question, answer.level).systems().cards.values())
    if answer.question.system not in known:
        raise BadInput(f"No system is called '{answer.question.system}'. Known: {names.listing(known) or 'none'}.")
