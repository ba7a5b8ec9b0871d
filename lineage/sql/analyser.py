"""One step of a script to its edges, binding facts, output columns and gaps."""

import hashlib
from collections.abc import Container, Iterable, Iterator

from lineage.batch import Column, Edge, Gap, Meaning, Process, Tally
from lineage.binding import ColumnName
from lineage.sql.binder import bind, is_unbounded
from lineage.sql.dialects import HOLES, Dialect
from lineage.sql.jobs import Analysis, Subject, unpack
from lineage.sql.outline import Purpose, Reference
from lineage.sql.query.ledger import Ledger, SchemaLookup, Unfollowable
from lineage.sql.query.relations import Flow, Relation
from lineage.sql.script.plans import Plan
from lineage.sql.script.session import Step, describe
from lineage.sql.secrets import without_secrets
from lineage.vocabulary import AssetKey, Coverage, Role, Transformation

_MAX_EXPRESSION_CHARACTERS = 1000
_MAX_CLAUSES = 200


def analyse(
    step: Step, subject: Subject, dialect: Dialect, lookup: SchemaLookup, known: Container[Reference]
) -> Analysis:
    texts = dict.fromkeys(_without_secrets(plan) for plan in (*step.prelude, step.plan))
    process = Process(subject.process, subject.target, ";\n\n".join(texts), dialect.name)
    ledger, plan, existing = Ledger(dialect, lookup, known), step.plan, unpack(subject.existing)
    try:
        relation, binding = bind(step, ledger, existing)
    except Unfollowable as error:
        plan = plan._replace(reason=error.reason, detail=str(error))
    except RecursionError:
        plan = plan._replace(detail="it is nested too deeply")
    except HOLES:
        # sqlglot accepts half-written SQL and leaves holes in the tree. That must be a gap, never a crash.
        plan = plan._replace(detail="it has a form that the analyser does not know")
    else:
        writes = plan.purpose in (Purpose.INSERT, Purpose.MODIFY)
        stored = {column.name: column.type for column in existing.columns} if writes else {}
        clauses = tuple(clause._replace(text=_shorten([clause.text])) for clause in ledger.clauses)[:_MAX_CLAUSES]
        return Analysis(
            process._replace(binding=binding, clauses=clauses),
            tuple(_edges(relation, ledger, process, stored)),
            tuple(Gap(subject.target, *gap) for gap in ledger.gaps),
            tuple({each.name: Column(each.name, each.value.type) for each in relation.fields}.values()),
            complete=not relation.unlisted and relation.wildcard is None,
            keys=tuple(
                tuple(dict.fromkeys(each.name for each in relation.fields if each.name in key))
                for key in sorted(relation.keys, key=len)
            ),
        )
    tables = [lookup(each) for each in step.sources if each.parts != ("*",)]
    names = list(dict.fromkeys(name for table in tables for name in (table.name, *table.lookalikes)))
    edges = tuple(Edge.opaque(AssetKey(subject.target.namespace, name), process.target, process.name) for name in names)
    gap = Gap(process.target, plan.reason, f"{process.name}, {describe(plan)}", is_unbounded(plan, names))
    return Analysis(process, edges, (gap,))


def _without_secrets(plan: Plan) -> str:
    """Everyone signed in can read a statement, and those that reach for files often hold keys."""
    reaches_out = plan.purpose in (Purpose.LOAD, Purpose.OPAQUE) or plan.type == "file"
    return without_secrets(plan.statement.text) if reaches_out else plan.statement.text


def _edges(relation: Relation, ledger: Ledger, process: Process, stored: dict[str, str]) -> Iterator[Edge]:
    keys = {table: AssetKey(process.target.namespace, table) for table in ledger.tables | ledger.opaque}
    plain = Meaning()

    def edge(source: ColumnName, column: str | None, role: Role, flow: Flow) -> Edge:
        kept = Transformation.PROJECTS if source[1] == column else Transformation.RENAMES
        steps = flow.steps or ((kept,) if role == Role.VALUE else ())
        stored_as = stored.get(column or "", "")
        meaning = plain
        bypassed = tuple(map(str, flow.bypassed)) if role == Role.VALUE else ()
        if flow.literals or flow.lossy or flow.needs or flow.protection or stored_as or bypassed:
            meaning = Meaning(
                flow.literals,
                flow.otherwise,
                flow.lossy,
                flow.needs,
                protection=str(flow.protection),
                bypassed=bypassed,
                stored_as=stored_as,
            )
        expression = _shorten(filter(None, flow.expressions)) or source[1]
        return Edge(
            keys[source[0]], source[1], process.target, column, role, steps, expression, process.name, meaning=meaning
        )

    used = set(relation.rows)
    for each in relation.fields:
        used.update(each.value.flows)
        yield from (edge(source, each.name, Role.VALUE, flow) for source, flow in each.value.flows.items())
    yield from (edge(source, None, Role.ROWS, flow) for source, flow in relation.rows.items())
    yield from (edge(source, None, Role.MENTION, Flow()) for source in ledger.mentioned if source not in used)
    tallied = [each for each in relation.fields if each.value.tallies]
    for table, key in keys.items():
        reads, read = Edge.opaque(key, process.target, process.name), relation.reads.get(table)
        tallies = tuple(Tally(each.name, *each.value.tallies[table]) for each in tallied if table in each.value.tallies)
        if table not in ledger.opaque:
            reads = reads._replace(transformations=read.steps if read else (), coverage=Coverage.EXPRESSION)
        meaning = Meaning(tallies=tallies, idle=table not in ledger.opaque)
        if read:
            meaning = meaning._replace(collapses=not read.keeps_grain, idle=False, matches=read.matches)
        yield reads._replace(
            expression=_shorten(dict.fromkeys(each.expression for each in tallies), ", "), meaning=meaning
        )


def _shorten(expressions: Iterable[str], separator: str = " → ") -> str:
    text = separator.join(expressions)
    if len(text) <= _MAX_EXPRESSION_CHARACTERS:
        return text
    # The hash keeps an edit in the hidden part visible to decision digests.
    return f"{text[:_MAX_EXPRESSION_CHARACTERS]}… [{hashlib.sha256(text.encode()).hexdigest()[:8]}]"
