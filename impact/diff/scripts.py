"""Two questions about two sets of SQL files, for programs that ask them apart from a whole comparison."""

from collections.abc import Iterator, Sequence

from impact.diff import surroundings
from impact.rules.changes import Aspect
from lineage.batch import Asset
from lineage.graph import BatchGraph
from lineage.readers import sql
from lineage.readers.collector import Context
from lineage.readers.files import InputFile
from lineage.readers.scripts import outlined
from lineage.sql.dialects import Dialect
from lineage.sql.surroundings.notes import Topic
from lineage.sql.workshop import Workshop


def loaded_differently(base: Sequence[InputFile], head: Sequence[InputFile], dialect: Dialect) -> Iterator[str]:
    """The tables that only one side empties, or that get the same writes in another order."""
    context = Context(BatchGraph(), dialect=dialect.name)
    batches = (sql.read(sql.Scripts(list(side), is_trusted=True), context) for side in (base, head))
    before, after = ({each.key: each for each in batch.assets} for batch in batches)
    for key in sorted(before | after):
        found = surroundings.changes(before.get(key, Asset(key)), after.get(key, Asset(key)), (), is_written=False)
        if any(each.aspect == Aspect.ACCUMULATION for each in found):
            yield key.name


def altered_functions(base: Sequence[InputFile], head: Sequence[InputFile], dialect: Dialect) -> dict[str, list[str]]:
    """Each function that is edited or gone, with what the head says of it."""
    before, after = _functions(base, dialect), _functions(head, dialect)
    return {name: after.get(name, []) for name, texts in before.items() if texts != after.get(name)}


def _functions(files: Sequence[InputFile], dialect: Dialect) -> dict[str, list[str]]:
    with Workshop(sum(len(file.content) for file in files)) as workshop:
        scripts = outlined(list(files), Context(BatchGraph(), dialect=dialect.name), workshop)
    found: dict[str, list[str]] = {}
    for note in sorted(note for script in scripts for note in script.outlined.notes if note.topic == Topic.OBJECT):
        if {"function", "macro"}.intersection(note.text.split()[:4]):
            found.setdefault(note.name, []).append(note.text)
    return found
