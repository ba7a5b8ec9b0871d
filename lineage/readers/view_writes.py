"""What is written into a view lands in the tables under it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from lineage.closure import closure
from lineage.sql.outline import Outline, Purpose, Reference
from lineage.vocabulary import AssetKey

_WRITES = (Purpose.INSERT, Purpose.MODIFY)


def sources_through_views(
    steps: Mapping[AssetKey, Iterable[tuple[str, Outline]]], key_of: Callable[[Reference], AssetKey]
) -> dict[AssetKey, set[tuple[str, str]]]:
    """For each table under a view that is written to: the names that those writes read, each with its file."""
    under = {
        key: {key_of(each) for each in outline.sources}
        for key, its in steps.items()
        for _, outline in its
        if outline.type == "view"
    }
    found: dict[AssetKey, set[tuple[str, str]]] = defaultdict(set)
    for view in under:
        read = {
            (key_of(each), path)
            for path, outline in steps[view]
            if outline.purpose in _WRITES
            for each in outline.sources
        }
        reached = closure([view] if read else [], lambda key: under.get(key, ()))
        for table in reached - under.keys():
            found[table] |= {(source.name, path) for source, path in read if source not in (view, table)}
    return found
