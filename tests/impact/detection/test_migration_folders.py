"""Numbered files, of which a pull request adds one."""

import pytest

from tests.impact.detection.test_sql import checked, effects
from tests.impact.detection.test_surroundings import against_import, named

FIRST = "CREATE TABLE s (id int, n int); CREATE TABLE f (id int, n int); CREATE VIEW v AS SELECT n FROM f;"
LOAD = "INSERT INTO f SELECT id, n FROM s;"
pytestmark = pytest.mark.parametrize("compare", [checked, against_import])


def procedure(body):
    return f"CREATE OR REPLACE PROCEDURE fill() LANGUAGE plpgsql AS $$ BEGIN {body} END $$;"


def filtered(least, columns="id, n"):
    return f"CREATE OR REPLACE VIEW w AS SELECT {columns} FROM f WHERE id > {least};"


def test_the_tenth_comes_after_the_second(compare):
    base = {"V1__a": FIRST, "V2__b": "ALTER TABLE f ADD z int; CREATE VIEW zz AS SELECT z FROM f;"}
    assert effects(compare(base, {"V10__c": "ALTER TABLE f DROP COLUMN z;"})) == {"zz": "breaks"}


def test_a_later_procedure_takes_the_earlier_ones_place(compare):
    base = {"001": FIRST + procedure(f"DELETE FROM f; {LOAD}")}
    assert named(compare(base, {"002": procedure(LOAD)})) == ["f regrain (accumulation)"]
    assert named(compare(base, {"002": procedure(f"delete from f; {LOAD}")})) == []
    assert effects(compare(base, {"002": "DROP PROCEDURE fill();"})) == {"v": "unknown"}


def test_a_later_view_takes_the_earlier_ones_place(compare):
    base = {"001": f"{FIRST} {filtered(0)} CREATE VIEW r AS SELECT n FROM w;", "002": filtered(9)}
    assert named(compare(base, {"003": filtered(0)})) == ["w redefine (filter)"]
    assert effects(compare(base, {"003": f"DROP VIEW w; {filtered(9, 'id')}"})) == {"r": "breaks"}


def test_a_view_that_filled_a_table_before_it_was_replaced_still_counts(compare):
    base = {"1": f"{FIRST} CREATE VIEW w AS SELECT n FROM s; CREATE TABLE t AS SELECT n FROM w;", "2": filtered(0, "n")}
    assert "t" in effects(compare(base, {"3": "UPDATE s SET n = 0 WHERE n < 0;"}))


def test_a_write_that_is_made_again_counts(compare):
    scaled = "UPDATE f SET n = n * 100;"
    assert effects(compare({"001": FIRST, "002": scaled}, {"003": scaled})) == {"v": "changes"}


def test_a_table_that_is_made_anew_loses_its_rows(compare):
    again = "DROP TABLE f; CREATE TABLE f (id int, n int);"
    assert effects(compare({"001": FIRST}, {"002": again})) == {"v": "changes"}


def test_a_dropped_partition_takes_its_rows(compare):
    base = {"001": f"{FIRST} CREATE TABLE old PARTITION OF f FOR VALUES FROM (1) TO (9);"}
    assert effects(compare(base, {"002": "DROP TABLE old;"}))["v"] == "changes"


def test_a_migrations_undoing_is_not_run(compare):
    added = "-- +goose Up\nALTER TABLE f DROP COLUMN n;\n-- +goose Down\nALTER TABLE f ADD n int;"
    assert effects(compare({"001": FIRST}, {"002": added})) == {"v": "breaks"}


@pytest.mark.parametrize(
    ("first", "up", "down"),
    [
        ("1_a.up", "2_b.up", "2_b.down"),
        ("1-a-up", "2-b-up", "2-b-down"),
        ("1_a/up", "2_b/up", "2_b/down"),
        ("db/V1__a", "db/V1_1__b", "db/U1_1__back"),
    ],
)
def test_nor_is_a_file_that_undoes_one(compare, first, up, down):
    base = {first: f"{FIRST} {filtered(0)}"}
    assert named(compare(base, {up: "ALTER TABLE f ADD z int;", down: "ALTER TABLE f DROP COLUMN z;"})) == [
        "f add.z INT"
    ]
    assert named(compare(base, {up: filtered(9), down: filtered(0)})) == ["w redefine (filter)"]


@pytest.mark.parametrize("names", [("2_drill_down", "2_other"), ("drill_down", "drill_up"), ("U2__b", "V3__c")])
def test_a_file_that_only_sounds_like_an_undoing_is_run(compare, names):
    head = dict(zip(names, ("ALTER TABLE f DROP COLUMN n;", "ANALYZE f;"), strict=True))
    assert effects(compare({"1": FIRST}, head)) == {"v": "breaks"}


def test_numbered_files_that_change_places_load_in_another_order(compare):
    emptying, other = "TRUNCATE f;", "INSERT INTO s VALUES (1, 2);"
    base = {"0": FIRST, "1": emptying, "2": LOAD, "3": "ANALYZE f;"}
    assert named(compare(base, {"1": LOAD, "2": emptying})) == ["f regrain (accumulation)"]
    assert named(compare(base, {"2": "ANALYZE f;", "3": LOAD})) == []
    assert named(compare(base | {"4": other}, {"2": other, "4": LOAD})) == ["f regrain (accumulation)"]
