"""Has a draft analysed, and turns the edges of its made-up table into those of the assets that it stands for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lineage.batch import Column, Edge, Gap, Meaning, Process
from lineage.binding import Binding, Name
from lineage.gap_reasons import GapReason
from lineage.readers.dbt.semantic.draft import INPUT, Draft
from lineage.readers.tracing import TOO_HARD, Lookup, Shape, Trace, Work, analysed, digest
from lineage.sql.jobs import Analysis, AnalysisJob, Subject, Text, pack
from lineage.sql.outline import Reference, Table
from lineage.sql.protection import OwnFunctions
from lineage.sql.workshop import Stopped, Workshop
from lineage.vocabulary import AssetKey, AssetKind, Coverage, Role, Transformation


@dataclass
class DraftTracer:
    draft: Draft
    target: AssetKey
    process: str
    inputs: list[AssetKey]
    """What dbt says that it depends on."""

    def trace(self, workshop: Workshop, tables: Lookup, own: OwnFunctions, memo: dict[str, Any] | None) -> Work[Trace]:
        draft, trace = self.draft, Trace()
        made_up = Reference((draft.dialect.fold(INPUT),))

        def lookup(reference: Reference) -> bytes:
            return pack(draft.input_table) if reference == made_up else tables(reference)

        text = Text(draft.sql(draft.aliases), draft.dialect.name, own)
        around = [list(draft.outputs), draft.fields, draft.deciding, draft.doubts, self.inputs, self.process]
        fingerprint = digest(text, around)
        if recalled := Trace.recalled(memo, fingerprint, self.target, lookup):
            return recalled
        first = Reference(tuple(draft.table.name.split("."))) if draft.table else made_up
        subject = Subject(self.target, self.process, pack(Table(self.target.name)))
        analysis, problem = None, "Its expressions do not make one SELECT"
        try:
            if draft.outputs:
                job = AnalysisJob(text, None, subject, {first: lookup(first)})
                analysis = yield from analysed(job, workshop, lookup, trace)
        except Stopped:
            problem = TOO_HARD.capitalize()
        if analysis is None and draft.outputs:
            draft.doubt(problem)
        self._fill(trace, analysis or Analysis(Process(self.process, self.target), (), ()))
        trace.remember(fingerprint)
        return trace

    def _fill(self, trace: Trace, analysis: Analysis) -> None:
        draft, aliases = self.draft, self.draft.aliases
        edges = [each for edge in analysis.edges for each in self._translated(edge, aliases)]
        edges += [
            Edge(*field, self.target, None, Role.ROWS, (step,), words, self.process)
            for field, step, words in draft.deciding
        ]
        trace.edges = [*edges, *self._reads(edges, analysis)]
        # dbt names its inputs, so no gap here is without bounds.
        trace.gaps = [gap._replace(unbounded=False) for gap in analysis.gaps]
        trace.gaps += [Gap(self.target, GapReason.DATASET_LEVEL_ONLY, f"{what}.") for what, _ in draft.doubts]
        named = dict.fromkeys((edge.source.name, edge.source_column) for edge in edges if edge.source_column)
        binding = Binding(tuple(Name(column, ((table, column),)) for table, column in named))
        is_bound = analysis.process.binding is not None or not draft.outputs
        code = draft.sql(map(draft.column, draft.outputs)) if draft.outputs else ""
        clauses = analysis.process.clauses
        trace.processes = [
            Process(self.process, self.target, code, draft.dialect.name, binding if is_bound else None, clauses)
        ]
        types = {aliases.get(column.name): column.type for column in analysis.columns}
        trace.shape = Shape(tuple(Column(name, types.get(name, "")) for name in draft.outputs), complete=True)

    def _translated(self, edge: Edge, aliases: dict[str, str]) -> Iterator[Edge]:
        if edge.source_column is None:
            return
        is_made_up = edge.source.name == INPUT
        sources = self.draft.fields.get(edge.source_column, ()) if is_made_up else [(edge.source, edge.source_column)]
        output = edge.target_column and aliases.get(edge.target_column, edge.target_column)
        for source, column in sources:
            keeps_name = edge.transformations == (Transformation.RENAMES,) and column.lower() == str(output).lower()
            yield edge._replace(
                source=source,
                source_column=column,
                target_column=output,
                transformations=(Transformation.PROJECTS,) if keeps_name else edge.transformations,
                expression=column if edge.expression == edge.source_column else edge.expression,
            )

    def _reads(self, edges: list[Edge], analysis: Analysis) -> Iterator[Edge]:
        draft, aliases = self.draft, self.draft.aliases
        found = {edge.source: self._retallied(edge, aliases) for edge in analysis.edges if edge.role == Role.READS}
        whole = next((found.pop(key) for key in list(found) if key.name == INPUT), None)
        stood_for = [field.asset for fields in draft.fields.values() for field in fields]
        sources = dict.fromkeys((*stood_for, *(edge.source for edge in edges), *found))
        doubted = dict.fromkeys(key for _, keys in draft.doubts for key in keys)
        if draft.doubts:
            doubted |= dict.fromkeys(self.inputs)
        if not analysis.process.binding or (whole and analysis.gaps):
            # A name that is no dimension may still be a column of the model below.
            below = (model.table for model in draft.layer.models.values() if model.key in sources and model.table)
            doubted |= dict.fromkeys((*sources, *self.inputs, *below))
        for source in dict.fromkeys((*sources, *self.inputs, *doubted)):
            edge = found.get(source) or self._read_of(source, whole)
            unresolved = {"transformations": (Transformation.UNRESOLVED,), "coverage": Coverage.DATASET}
            yield edge._replace(**unresolved) if source in doubted else edge  # type: ignore[arg-type]

    def _read_of(self, source: AssetKey, whole: Edge | None) -> Edge:
        """A joined model whose rows repeat makes a SUM repeat too, so the tallies are on each of them."""
        is_model = source.kind == AssetKind.SEMANTIC_MODEL
        if whole and is_model and whole.meaning.tallies:
            return whole._replace(source=source)
        collapses = is_model or source.kind == AssetKind.DATASET
        return Edge(
            source, None, self.target, None, Role.READS, (), "", self.process, meaning=Meaning(collapses=collapses)
        )

    def _retallied(self, edge: Edge, aliases: dict[str, str]) -> Edge:
        tallies = tuple(each._replace(column=aliases.get(each.column, each.column)) for each in edge.meaning.tallies)
        return edge._replace(meaning=edge.meaning._replace(tallies=tallies))
