"""Observed and declared evidence on one graph."""

import pytest

from lineage.store.graph import StoredGraph
from tests.inputs import assessed, effects, import_sql
from tests.runs import dataset, event, gaps, made_from, send

pytestmark = pytest.mark.django_db


@pytest.fixture
def declared():
    import_sql("CREATE TABLE s.a (x int, y int, z int); CREATE TABLE s.b AS SELECT x FROM s.a")


def test_both_kinds_stand_side_by_side_and_repeats_raise_confidence(declared):
    send(*(event("j", ["s.a"], [dataset("s.b", **made_from(X="s.a.X"))], days=days) for days in (1, 2, 3)))
    edges = StoredGraph().edges(role="value")
    assert sorted((edge.evidence, edge.source_column, edge.confidence) for edge in edges) == [
        ("declared", "x", 0.9),
        ("observed", "x", 1.0),
    ]
    [finding] = assessed(StoredGraph(), "redefine a.x")["findings"]
    assert (finding["confidence"], finding["path"][0]["evidence"]) == (1.0, "declared")


def test_a_run_that_names_no_columns_adds_no_doubt_to_analysed_code(declared):
    send(event("j", ["s.a"], ["s.b"]))
    assert (effects(StoredGraph(), "drop a.y"), gaps()) == ({}, set())


def test_a_column_that_only_runs_use_is_found(declared):
    send(event("j", ["s.a"], [dataset("s.b", **made_from(x="s.a.y"))]))
    assert effects(StoredGraph(), "drop a.y") == {"s.b": "breaks"}


def test_an_import_touches_no_observed_edge(declared):
    send(event("j", ["s.a"], [dataset("s.b", **made_from(x="s.a.x"))]))
    import_sql("CREATE TABLE s.a (x int); CREATE TABLE s.b (x int)")
    assert {edge.evidence for edge in StoredGraph().edges()} == {"observed"}


def test_a_run_that_confirms_the_code_reopens_no_review(shop):
    request = shop.propose("redefine orders.amount")
    shop.decide(request, "Finance")
    send(
        event(
            "j",
            [dataset("sales", "default")],
            [dataset("revenue", "default")],
            sql="CREATE TABLE revenue AS SELECT SUM(amount) AS total FROM sales",
        )
    )
    assert shop.reviews(shop.settled(request))["Finance"] == "approved"


def test_a_new_reader_that_a_run_shows_is_asked(shop):
    request = shop.propose("drop orders.note")
    send(event("j", [dataset("orders", "default")], ["export"], ownership={"owners": [{"name": "Support"}]}))
    assert shop.reviews(shop.settled(request)) == {"Source": "pending", "Support": "pending"}
