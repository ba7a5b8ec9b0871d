"""A write that does more than its own words say."""

import pytest

from tests.impact.detection.test_sql import checked, effects
from tests.impact.detection.test_surroundings import against_import, named

TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int, seen timestamp); CREATE VIEW v AS SELECT seen FROM t;"
STAMP = "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.seen := now(); RETURN NEW; END $$;"
CHILD = "CREATE TABLE o (id int, t_id int REFERENCES t (id) {}); CREATE VIEW v2 AS SELECT count(*) AS n FROM o;"
pytestmark = pytest.mark.parametrize("compare", [checked, against_import])


@pytest.mark.parametrize(
    ("dialect", "ddl"),
    [
        ("postgres", f"{TABLE} {STAMP} CREATE TRIGGER g BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION f();"),
        ("postgres", f"{TABLE} CREATE TABLE part PARTITION OF t FOR VALUES IN (1);"),
        ("mysql", TABLE.replace("timestamp", "timestamp ON UPDATE CURRENT_TIMESTAMP")),
        ("snowflake", f"{TABLE} CREATE STREAM s ON TABLE t;"),
    ],
)
def test_an_update_alters_all_rows_where_something_reacts_to_it(compare, dialect, ddl):
    head = {"2": "UPDATE t SET n = 0;"}
    assert effects(compare({"1": TABLE}, head, dialect)) == {}
    assert "v" in map(str.lower, effects(compare({"1": ddl}, head, dialect)))


def test_so_does_an_update_of_a_key(compare):
    assert effects(compare({"1": TABLE}, {"2": "UPDATE t SET id = id + 1;"})) == {"v": "changes"}


@pytest.mark.parametrize("write", ["UPDATE e SET n = 0;", "DELETE FROM e WHERE n > 0;", "DELETE FROM e;"])
def test_a_write_to_a_view_lands_in_its_table(compare, write):
    view = "CREATE VIEW e AS SELECT id, n FROM t;"
    assert effects(compare({"1": TABLE + view}, {"2": write}))["v"] == "changes"
    assert "v" not in effects(compare({"1": TABLE + view}, {"1": TABLE + view.replace("t;", "t WHERE n > 0;")}))


@pytest.mark.parametrize(
    ("action", "write", "reaches"),
    [
        ("ON DELETE CASCADE", "DELETE FROM t WHERE n > 0;", True),
        ("ON UPDATE SET NULL", "UPDATE t SET id = id + 1;", True),
        ("", "TRUNCATE t CASCADE;", True),
        ("", "DELETE FROM t WHERE n > 0;", False),
        ("ON DELETE CASCADE", "INSERT INTO t (id) VALUES (1);", False),
    ],
)
def test_a_foreign_key_passes_a_write_on(compare, action, write, reaches):
    assert ("v2" in effects(compare({"1": TABLE + CHILD.format(action)}, {"2": write}))) == reaches


def test_a_cascade_from_a_function_takes_the_views_that_call_it(compare):
    function = "CREATE FUNCTION one() RETURNS int LANGUAGE sql AS $$ SELECT 1 $$;"
    base = {"1": f"{TABLE} {function} CREATE VIEW w AS SELECT one() AS n FROM t;", "report": "SELECT n FROM w"}
    assert effects(compare(base, {"2": f"DROP FUNCTION one() CASCADE; {function}"})) == {"report": "breaks"}


def test_a_cascade_in_a_file_without_a_number_is_unknown(compare):
    base, again = {"1": TABLE, "2": "CREATE VIEW w AS SELECT seen FROM v;"}, TABLE.partition(";")[2]
    assert named(compare(base, {"fix": f"DROP VIEW v CASCADE; {again}"}))[0] == (
        "w redefine a CASCADE in fix.sql drops it (unknown)"
    )


def test_an_included_file_is_run_whatever_its_folder(compare):
    base = {"1": TABLE, "fix": "ANALYZE t;", "run": "\\i rollback/fix.sql", "rollback/fix": "UPDATE t SET seen = NULL;"}
    assert effects(compare(base, {"rollback/fix": "UPDATE t SET seen = now();"})) == {"v": "changes"}


def test_mysql_may_set_a_column_of_either_table(compare):
    base = {"1": TABLE + "CREATE TABLE o (id int);"}
    assert "v" in effects(compare(base, {"2": "UPDATE o, t SET seen = NULL WHERE o.id = t.id;"}, "mysql"))
    assert "v" not in effects(compare(base, {"2": "UPDATE o, t SET o.id = 0 WHERE o.id = t.id;"}, "mysql"))


def test_what_is_written_into_a_view_reaches_the_readers_of_its_table(compare):
    source = "CREATE VIEW s AS SELECT id, n FROM raw;"
    base = {"1": f"{TABLE} CREATE VIEW e AS SELECT id, n FROM t;", "s": source, "load": "INSERT INTO e SELECT * FROM s"}
    assert effects(compare(base, {"s": source.replace("raw", "raw WHERE n > 0")}))["v"] in ("changes", "unknown")
    assert named(compare(base, {"load": "insert into e select * from s -- tidied"})) == []
