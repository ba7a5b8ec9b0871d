"""For each table, the steps of one run that bear on it, in their order."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from lineage.readers.runs import Step
from lineage.sql.surroundings.notes import ALTER, EMPTY, INSERT, OF, REACTION, RECREATE, TOP_UP
from lineage.vocabulary import AssetKey

_LEAVE_ITS_ROWS = (RECREATE, ALTER, REACTION)


def by_table(run: Sequence[Step]) -> Iterator[tuple[AssetKey, list[str]]]:
    """Its own steps, and the writes to the tables that those read."""
    positions: dict[AssetKey, list[int]] = defaultdict(list)
    for position, step in enumerate(run):
        positions[step.target].append(position)
    for key, own in positions.items():
        sources = {source for at in own for source in run[at].sources}
        theirs = (at for each in sources for at in positions.get(each, ()) if run[at].verb not in _LEAVE_ITS_ROWS)
        bearing = [run[at] for at in sorted({*own, *theirs})]
        counts = Counter(map(_kind, bearing))
        yield key, [_spelt(each, key, is_one_of_several=counts[_kind(each)] > 1) for each in bearing]


def _kind(step: Step) -> tuple[AssetKey, str]:
    """An INSERT that becomes an upsert is still told from the others in the same way."""
    return step.target, INSERT if step.verb == TOP_UP else step.verb


def _spelt(step: Step, table: AssetKey, is_one_of_several: bool) -> str:
    verb = EMPTY if step.verb == RECREATE else step.verb
    if step.target == table and (table in step.sources or len(step.events) > 1):
        verb = verb.replace(INSERT, TOP_UP)
    mark = f" {step.mark}" if is_one_of_several and step.mark and step.verb != RECREATE else ""
    return verb + mark + (f"{OF}{step.target.name}" if step.target != table else "")
