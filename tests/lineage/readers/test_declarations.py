import pytest

from accounts.errors import BadInput
from lineage.store.graph import StoredGraph
from tests.inputs import effects, import_declarations, import_sql

pytestmark = pytest.mark.django_db
CONSUMERS = """
assets:
  - {name: board, kind: dashboard, uses: ["metric:revenue"]}
  - name: revenue
    kind: KPI
    uses: [{column: orders.amount, aggregate: SUM}]
    filters: [{column: orders.paid, values: [no, 01]}]
"""


@pytest.fixture(autouse=True)
def orders():
    import_sql("CREATE TABLE orders (amount int, paid text, note text)")


def test_a_consumer_depends_on_exactly_the_columns_it_lists():
    import_declarations(CONSUMERS)
    assert effects(StoredGraph(), "drop orders.amount") == {"revenue": "breaks", "board": "changes"}
    assert effects(StoredGraph(), "drop orders.note") == {}
    assert [edge.meaning.literals for edge in StoredGraph().edges(source_column="paid")] == [("no", "01")]


def test_naming_a_whole_table_leaves_its_columns_unknown():
    import_declarations("- {name: dump, kind: export, uses: [orders]}")
    assert effects(StoredGraph(), "drop orders.note") == {"dump": "unknown"}


def test_listing_the_columns_closes_a_gap():
    import_sql("CREATE VIEW murky AS SELECT amount FROM orders WHERE (((; CREATE TABLE x (a int)", project="other")
    assert effects(StoredGraph(), "drop orders.note") == {"murky": "unknown"}
    import_declarations("- {name: murky, kind: dataset, uses: [orders.amount]}")
    assert (effects(StoredGraph(), "drop orders.note"), StoredGraph().gaps()) == ({}, [])


def test_a_second_import_replaces_the_first():
    import_declarations(CONSUMERS)
    import_declarations("- {name: revenue, kind: metric, uses: [orders.note]}")
    assert effects(StoredGraph(), "drop orders.amount") == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("assets: [", "not valid YAML"),
        ("just words", "not a declarations file"),
        ("- {name: a}", "entry 1 > kind' is missing"),
        ("- {name: a, kind: gadget}", "Unknown asset kind 'gadget'"),
        ("- {name: a, kind: api, use: [orders.amount]}", "use' is not a known key"),
        ("- {name: a, kind: api, uses: [orders.amont]}", "Did you mean: amount"),
        ("- {name: a, kind: api, criticality: high}", "Unknown criticality"),
        ("[{name: a, kind: api}, {name: a, kind: api}]", "declared twice"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(text, message):
    import_declarations(CONSUMERS)
    with pytest.raises(BadInput, match=message):
        import_declarations(text)
    assert "revenue" in effects(StoredGraph(), "drop orders.amount")
