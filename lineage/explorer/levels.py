"""Turns what a walk reached into the cards and links of one level."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from lineage.batch import Edge
from lineage.explorer.diagram import Card, Diagram, End, Link, Way, card_id, short_id
from lineage.explorer.following import Hop, Place, port_at
from lineage.explorer.walk import Reach
from lineage.store.graph import StoredGraph
from lineage.systems import system_of
from lineage.vocabulary import AssetKey, AssetKind, Evidence, Role, highest_criticality


def asset_cards(graph: StoredGraph, keys: Collection[AssetKey]) -> dict[str, Card]:
    nodes, cards = graph.nodes(keys), {}
    for key in sorted(keys):
        if node := nodes.get(key):
            card = Card(card_id(key), key.kind, node.label, key, node.owner, node.criticality)
        else:
            card = absent_card(key)
        cards[card.id] = card
    return cards


def absent_card(key: AssetKey) -> Card:
    return Card(card_id(key), key.kind, key.name, key, note="absent at this date")


def ends_of(hop: Hop, upstream: bool, with_columns: bool) -> tuple[End, End]:
    """The source and the target."""
    near = hop.origin.port if hop.edge.role == Role.READS else port_at(hop.edge, not upstream)
    ends = _end(Place(hop.origin.key, near), with_columns), _end(hop.onward, with_columns)
    return (ends[1], ends[0]) if upstream else ends


def _end(place: Place, with_columns: bool) -> End:
    return End(card_id(place.key), place.port if with_columns else None)


def link_assets(diagram: Diagram, reach: Reach, with_columns: bool) -> None:
    direct = reach.carrying_values()
    for hop in reach.all_hops():
        link = diagram.link(*ends_of(hop, reach.upstream, with_columns))
        if hop.edge not in link.edges:
            link.edges.append(hop.edge)
        way = Way(reach.steps[hop.origin] + 1, _end(hop.origin, with_columns), _end(hop.onward, with_columns))
        link.ways.setdefault(reach.upstream, way)
        link.is_indirect &= not (hop.origin in direct and hop.edge.role in (Role.VALUE, Role.READS))


def link_consumers(diagram: Diagram, reach: Reach, kept: Collection[AssetKey]) -> None:
    """Links each kept asset to the next ones, with the assets between them folded and counted."""
    entering = defaultdict(set)
    for place in reach.steps:
        for hop in reach.leaving(place):
            entering[hop.onward].add(place)
    starts = defaultdict(list)
    for place in reach.steps:
        if place.key in kept:
            starts[place.key].append(place)
    for key, places in starts.items():
        came_by = _until_kept(reach, places, kept)
        arrivals = defaultdict(list)
        for place in came_by:
            if place.key in kept and place.key != key:
                arrivals[place.key].append(place)
        for other, arrived in arrivals.items():
            ends = End(card_id(key)), End(card_id(other))
            link = diagram.link(*(reversed(ends) if reach.upstream else ends))
            link.between = len(_folded(arrived, entering, came_by, kept))
            if link.between:
                path = list(_back_from(arrived[0], came_by, key))
                link.edges = path if reach.upstream else path[::-1]
            else:
                hops = (hop for place in places for hop in reach.leaving(place) if hop.onward.key == other)
                link.edges = list(dict.fromkeys(hop.edge for hop in hops))
            link.ways[reach.upstream], link.is_indirect = Way(0, *ends), False
    _count_steps(diagram)


class _Came(NamedTuple):
    place: Place
    edge: Edge


def _until_kept(reach: Reach, starts: list[Place], kept: Collection[AssetKey]) -> dict[Place, _Came]:
    came_by: dict[Place, _Came] = {}
    waiting = deque(starts)
    while waiting:
        place = waiting.popleft()
        for hop in sorted(reach.leaving(place), key=lambda hop: -(hop.edge.confidence or 0)):
            if hop.onward not in came_by:
                came_by[hop.onward] = _Came(place, hop.edge)
                if hop.onward.key not in kept:
                    waiting.append(hop.onward)
    return came_by


def _back_from(place: Place, came_by: dict[Place, _Came], start: AssetKey) -> Iterator[Edge]:
    while place.key != start:
        place, edge = came_by[place]
        yield edge


def _folded(
    arrived: list[Place], entering: dict[Place, set[Place]], reached: Collection[Place], kept: Collection[AssetKey]
) -> set[AssetKey]:
    found: set[Place] = set()
    waiting = list(arrived)
    while waiting:
        for place in entering[waiting.pop()]:
            if place in reached and place.key not in kept and place not in found:
                found.add(place)
                waiting.append(place)
    return {place.key for place in found}


def _count_steps(diagram: Diagram) -> None:
    """After folding or rolling up, a step is one link, however many edges it stands for."""
    for upstream in (True, False):
        leaving = defaultdict(list)
        for link in diagram.links.values():
            if upstream in link.ways:
                leaving[link.ways[upstream].origin.card].append(link)
        steps = {centre.card: 0 for centre in diagram.centres[:1]}
        waiting = deque(steps)
        while waiting:
            card = waiting.popleft()
            for link in leaving[card]:
                link.ways[upstream] = way = link.ways[upstream]._replace(step=steps[card] + 1)
                if way.onward.card not in steps:
                    steps[way.onward.card] = way.step
                    waiting.append(way.onward.card)


def system_names(graph: StoredGraph, keys: Iterable[AssetKey]) -> list[str]:
    """Of the system that holds each."""
    declared = {node.asset.key: node for node in graph.of_kind(AssetKind.SYSTEM)}
    candidates = [node.asset for node in declared.values()]
    found = (declared[key].asset if key in declared else system_of(key, candidates) for key in keys)
    return [system if isinstance(system, str) else declared[system.key].label for system in found]


def system_card(name: str) -> Card:
    return Card(short_id("system", name), AssetKind.SYSTEM, name)


def systems_of(graph: StoredGraph, cards: Iterable[Card]) -> dict[str, Card]:
    """For each asset's card, the card of its system."""
    by_key = {card.key: card for card in cards if card.key}
    names = system_names(graph, by_key)
    systems, homes = {name: system_card(name) for name in set(names)}, {}
    for (key, card), name in zip(by_key.items(), names, strict=True):
        homes[card.id] = home = systems[name]
        home.members.add(key)
        home.criticality = highest_criticality((home.criticality, card.criticality))
        home.gaps += card.gaps
        home.filtered += card.filtered
        home.unfinished |= card.unfinished
    return homes


def rolled_up(assets: Diagram, homes: dict[str, Card]) -> Diagram:
    """Each card gives way to its home. Links inside one system are left out."""

    def home(end: End) -> End:
        return End(homes[end.card].id)

    diagram = Diagram({card.id: card for card in homes.values()}, centres=[home(end) for end in assets.centres])
    for each in assets.links.values():
        source, target = home(each.source), home(each.target)
        is_bundle = (source, target) != (each.source, each.target)
        if source != target or not is_bundle:
            link = diagram.link(source, target)
            link.edges += each.edges
            link.is_bundle, link.is_indirect = is_bundle, False
            for upstream, way in each.ways.items():
                link.ways[upstream] = Way(way.step, home(way.origin), home(way.onward))
    _count_steps(diagram)
    return diagram


def through_processes(assets: Diagram) -> Diagram:
    """Puts the statement or job that makes each link between its two assets."""
    diagram = Diagram(dict(assets.cards), centres=assets.centres)
    for each in assets.links.values():
        for edge in each.edges:
            if process := _process_of(edge):
                middle = End(diagram.cards.setdefault(process.id, process).id)
                _carry(each, edge, diagram.link(each.source, middle))
                _carry(each, edge, diagram.link(middle, each.target)).verb = "writes"
            else:
                _carry(each, edge, diagram.link(each.source, each.target))
    return diagram


def _process_of(edge: Edge) -> Card | None:
    """A person's claim has none, and a consumer is its own."""
    if edge.evidence == Evidence.OBSERVED and edge.target.kind != AssetKind.PROCESS:
        name = short_id("job", edge.job or edge.process)
        return Card(name, AssetKind.PROCESS, edge.process or "a job", note="observed", job=edge.job)
    if edge.evidence == Evidence.DECLARED and edge.process and edge.target.kind == AssetKind.DATASET:
        name = short_id("process", edge.process, card_id(edge.target))
        return Card(name, AssetKind.PROCESS, edge.process, note="declared")
    return None


def _carry(whole: Link, edge: Edge, half: Link) -> Link:
    half.edges.append(edge)
    half.is_indirect &= whole.is_indirect
    for upstream, way in whole.ways.items():
        ends = (half.target, half.source) if upstream else (half.source, half.target)
        half.ways.setdefault(upstream, Way(way.step, *ends))
    return half
