"""Two sets of files to the readings that are compared."""

from collections.abc import Callable

from impact.diff import dbt, dbt_doubts, definitions, shapes, sql
from impact.diff.comparing import Difference, compare
from impact.diff.inputs import Format, format_of
from impact.diff.ownership import ownership_changes
from impact.diff.readings import Readings
from impact.rules.assessment import Assessment, assess
from impact.rules.patch import MergedGraph
from lineage.batch import Batch
from lineage.graph import BatchGraph
from lineage.readers import column_lists, contracts
from lineage.readers.collector import Context
from lineage.readers.dbt import load
from lineage.readers.files import InputFile

SHAPE_READERS: dict[Format, Callable[[list[InputFile], Context], Batch]] = {
    Format.COLUMNS: column_lists.read,
    Format.CONTRACT: contracts.read,
}


def read_both(base: list[InputFile], head: list[InputFile], context: Context) -> Readings:
    match format_of(base, head):
        case Format.DBT:
            return dbt.read_both(load(base), load(head), context, {})
        case Format.SQL:
            return sql.read_both(base, head, context)
        case other:
            return shapes.read_both(SHAPE_READERS[other](base, context), SHAPE_READERS[other](head, context))


def compared(readings: Readings) -> Difference:
    difference = compare(*readings)
    changes = [*difference.changes, *dbt_doubts.against_contracts(difference.changes, readings.head)]
    return Difference(definitions.said_once(changes), difference.patch, difference.refiled)


def assess_alone(base: list[InputFile], head: list[InputFile], dialect: str) -> Assessment:
    """With no database: the base is all that is known."""
    readings = read_both(base, head, Context(BatchGraph(), dialect=dialect))
    difference = compared(readings)
    difference.changes += ownership_changes(difference.refiled)
    return assess(difference.changes, MergedGraph(BatchGraph(readings.base), difference.patch))
