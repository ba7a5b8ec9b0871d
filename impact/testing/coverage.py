"""Which of a request's assets the cases of a report really say something about."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from impact.rules.required_tests import CheckKind
from impact.testing.ledger import Ledger, Subject
from impact.testing.outcomes import Outcome, Source, replaces
from impact.testing.reports import Case, check_name, collected
from lineage.models.observed import Run
from lineage.names import leaf_of
from lineage.observed.showing import checks_in
from lineage.store.graph import StoredGraph
from lineage.vocabulary import AssetKind


class Claim(NamedTuple):
    kind: CheckKind
    subject: Subject
    check: str
    outcome: Outcome
    figures: Mapping[str, str] | None = None
    link: str = ""
    is_collected: bool = False
    """It only ends an earlier error in collecting that module, and proves nothing."""


def of_dbt(cases: Sequence[Case], ledger: Ledger) -> Iterator[Claim]:
    """Nodes are matched by their unique id, so the database and schema that CI builds in do not matter."""
    graph, outcomes = StoredGraph(ledger.request.environment), {case.name: case.outcome for case in cases}
    subjects = {each.key: each for each in ledger.subjects.values()}
    tables = {key.name: each for key, each in subjects.items() if key.kind == AssetKind.DATASET}
    tests = {edge.target for edge in graph.edges_to_kinds([each.key for each in tables.values()], [AssetKind.TEST])}
    for key, node in graph.nodes({*subjects, *tests}).items():
        facts, subject = node.asset.attributes, subjects.get(key)
        name = facts.get("dbt_id", "")
        outcome = outcomes.get(name)
        if key.kind == AssetKind.DATASET and subject and outcome:
            yield Claim(CheckKind.COMPILE_AND_DEPLOY, subject, name, outcome)
            # Only under an enforced contract does dbt compare a model's columns and types with anything.
            if facts.get("contract"):
                yield Claim(CheckKind.SCHEMA_COMPATIBILITY, subject, name, outcome)
        elif key.kind == AssetKind.TEST and name:
            if subject and subject.calls_for and outcome:
                yield Claim(subject.calls_for, subject, name, outcome)
            # A test that the change reaches has to run, or the table's other tests would pass in its place.
            if (table := tables.get(facts.get("belongs_to", ""))) and (outcome or (subject and subject.calls_for)):
                yield Claim(CheckKind.DATA_QUALITY_REGRESSION, table, name, outcome or Outcome.SKIPPED)


def of_junit(cases: Sequence[Case], ledger: Ledger, kind: str, assets: Sequence[str]) -> Iterator[Claim]:
    """`kind` and `assets` stand for the cases that do not give their own."""
    stated = [ledger.subject(each) for each in assets]
    for case in cases:
        covered = _unambiguous(case.assets, ledger) if case.assets else stated or _unambiguous(_words(case), ledger)
        given = case.kind or (CheckKind.METRIC_COMPARISON if case.figures else kind)
        for subject in covered:
            its = CheckKind.parse(given) if given else subject.calls_for or CheckKind.DATA_QUALITY_REGRESSION
            yield Claim(its, subject, case.name, case.outcome, case.figures)
    modules = collected(cases)
    for entry in ledger.entries.values():
        for (source, name), outcome in entry.checks.items():
            if source == Source.JUNIT and outcome != Outcome.PASSED and name in modules:
                yield Claim(entry.kind, entry.subject, name, Outcome.SKIPPED, is_collected=True)


def _words(case: Case) -> list[str]:
    """Whole parts only: `test_revenue` and `test_total[revenue]` name revenue, and `test_revenue_tax` does not."""
    parameters = re.findall(r"\[([^\[\]]+)\]", case.name)
    parts = re.split(r"[./:]+", re.sub(r"\[[^\[\]]*\]", "", case.name))[-2:]
    return [*parameters, *(part.removeprefix("test_") for part in parts)]


def _unambiguous(names: Iterable[str], ledger: Ledger) -> list[Subject]:
    return list({found[0]: None for found in map(ledger.called, names) if len(found) == 1})


def of_runs(runs: Iterable[tuple[Run, str]], ledger: Ledger) -> list[Claim]:
    """Each run comes with its link, oldest first. An assertion counts as it last came out."""
    graph = StoredGraph(ledger.request.environment)
    latest: dict[tuple[Subject, str], Claim] = {}
    tables = {each.key: each for each in ledger.subjects.values() if each.key.kind == AssetKind.DATASET}
    meant: dict[str, Subject | None] = {}
    for run, link in runs:
        heard = set()
        for dataset, said in checks_in(run.story):
            if dataset not in meant:
                # CI builds in a schema of its own, so a table's last name will do where no other table has it.
                alike = [each for each in graph.called(leaf_of(dataset)) if each.key.kind == AssetKind.DATASET]
                exact = [each for each in alike if dataset.lower() in (key.name.lower() for key in each.keys)]
                in_production = exact or [each for each in alike if each.defined] or alike
                meant[dataset] = tables.get(in_production[0].key) if len(in_production) == 1 else None
            if subject := meant[dataset]:
                name = check_name(" ".join(filter(None, (said.name, said.assertion, said.column))))
                failure = Outcome.WARNED if said.severity.lower() == "warn" else Outcome.FAILED
                outcome, earlier = Outcome.PASSED if said.success else failure, latest.get((subject, name))
                # Within one run a failure comes first, and a namesake that passed must not hide it.
                if (subject, name) not in heard and replaces(outcome, earlier.outcome if earlier else None):
                    latest[subject, name] = Claim(CheckKind.DATA_QUALITY_REGRESSION, subject, name, outcome, link=link)
                heard.add((subject, name))
    return list(latest.values())
