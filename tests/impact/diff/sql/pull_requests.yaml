# Edits to SQL folders that no rule accounts for, and one that a rule does.
# `both` and `head` are files laid over `project`, on both sides or only the head.
project:
  1_tables.sql: |
    CREATE TABLE src (id int, amount numeric, day date);
    CREATE TABLE sales (id int, amount numeric, day date);
    CREATE VIEW takings AS SELECT sum(amount) AS total FROM sales;
  2_load.sql: "INSERT INTO sales SELECT id, amount, day FROM src;"
cases:
- name: setting-with-cost-in-its-name
  dialect: postgres
  both:
    0_settings.sql: "ALTER DATABASE dw SET app.unit_cost = '1.1';"
    2_load.sql: "INSERT INTO sales SELECT id, amount * current_setting('app.unit_cost')::numeric, day FROM src;"
  head: {0_settings.sql: "ALTER DATABASE dw SET app.unit_cost = '2.0';"}
  safe: false
- name: harmless-action-beside-a-harmful-one
  dialect: postgres
  head: {3_alter.sql: "ALTER TABLE sales OWNER TO loader, ENABLE ROW LEVEL SECURITY;"}
  safe: false
- name: loaded-file-edited
  dialect: postgres
  both: {2_load.sql: "\\copy sales from 'sales.csv' csv\n", sales.csv: "1,1,2026-01-01\n"}
  head: {sales.csv: "1,99,2026-01-01\n"}
  safe: false
- name: file-with-another-suffix
  dialect: postgres
  both: {3_purge.plpgsql: "DELETE FROM sales WHERE amount > 100;"}
  head: {3_purge.plpgsql: "DELETE FROM sales WHERE amount > 0;"}
  safe: false
- name: select-that-writes
  dialect: postgres
  head: {3_trim.sql: "SELECT drop_chunks('sales', older_than => interval '1 day');"}
  safe: false
- name: readme-and-comments
  dialect: postgres
  head: {README.md: "How the load works.", 2_load.sql: "-- nightly\ninsert into sales\nselect id, amount, day from src;"}
  safe: true
- name: data-file-that-no-statement-names
  dialect: postgres
  head: {rates.json: "[1]"}
  safe: false
- name: grant-taken-back
  dialect: postgres
  both: {3_grants.sql: "GRANT SELECT ON takings TO board;"}
  head: {3_grants.sql: "-- Nobody."}
  safe: false
- name: write-moved-into-a-procedure-that-nothing-calls
  dialect: postgres
  head: {2_load.sql: "CREATE PROCEDURE fill() LANGUAGE sql AS $$ INSERT INTO sales SELECT id, amount, day FROM src $$;"}
  safe: false
- name: statement-that-only-seems-to-explain
  dialect: postgres
  head: {3_plan.sql: "EXPLAIN ANALYZE DELETE FROM sales;"}
  safe: false
- name: grants-indexes-and-a-file-renamed
  dialect: postgres
  head:
    2_load.sql: null
    3_load.sql: "INSERT INTO sales SELECT id, amount, day FROM src;"
    4_admin.sql: "CREATE INDEX by_day ON sales (day); GRANT SELECT ON takings TO board; ANALYZE sales;"
  safe: true
- name: block-that-performs-an-unknown-function
  dialect: postgres
  head: {3_trim.sql: "DO $$ BEGIN PERFORM drop_chunks('sales', interval '1 day'); END $$;"}
  safe: false
- name: first-call-of-a-function-that-does-the-unknown
  dialect: postgres
  both: {3_trim.sql: "CREATE FUNCTION trim_all() RETURNS void AS $$ BEGIN PERFORM purge(); END $$ LANGUAGE plpgsql;"}
  head: {4_run.sql: "SELECT trim_all();"}
  safe: false
- name: new-table-made-by-deleting
  dialect: postgres
  head: {3_old.sql: "CREATE TABLE old AS WITH gone AS (DELETE FROM sales WHERE id < 9 RETURNING *) SELECT * FROM gone;"}
  safe: false
- name: new-table-filled-by-deleting
  dialect: postgres
  head:
    3_old.sql: |
      CREATE TABLE old (id int);
      WITH gone AS (DELETE FROM sales WHERE id < 9 RETURNING id) INSERT INTO old SELECT id FROM gone;
  safe: false
- name: new-table-made-by-a-function-that-writes
  dialect: postgres
  both: {0_purge.sql: "CREATE FUNCTION purge() RETURNS int AS $$ BEGIN DELETE FROM sales; RETURN 1; END $$ LANGUAGE plpgsql;"}
  head: {3_log.sql: "CREATE TABLE log AS SELECT purge() AS n;"}
  safe: false
- name: write-through-a-new-view
  dialect: postgres
  head: {3_view.sql: "CREATE VIEW small AS SELECT * FROM sales; DELETE FROM small WHERE amount < 1;"}
  safe: false
- name: new-child-table-filled
  dialect: postgres
  head: {3_child.sql: "CREATE TABLE early () INHERITS (sales); INSERT INTO early SELECT * FROM src;"}
  safe: false
- name: new-empty-partition
  dialect: postgres
  both: {0_days.sql: "CREATE TABLE days (n int) PARTITION BY LIST (n); CREATE VIEW all_days AS SELECT n FROM days;"}
  head: {3_day.sql: "CREATE TABLE day_2 PARTITION OF days FOR VALUES IN (2);"}
  safe: true
- name: new-table-that-refers-to-an-emptied-one
  dialect: postgres
  both: {0_shops.sql: "CREATE TABLE shops (id int PRIMARY KEY);", 3_shops.sql: "TRUNCATE shops;"}
  head: {4_notes.sql: "CREATE TABLE notes (shop int REFERENCES shops (id));"}
  safe: false
- name: new-table-that-refers-to-a-kept-one
  dialect: postgres
  both: {0_shops.sql: "CREATE TABLE shops (id int PRIMARY KEY);"}
  head: {4_notes.sql: "CREATE TABLE notes (shop int REFERENCES shops (id));"}
  safe: true
- name: view-becomes-a-copy
  dialect: postgres
  both: {3_ids.sql: "CREATE VIEW ids AS SELECT id FROM sales;"}
  head: {3_ids.sql: "CREATE TABLE ids AS SELECT id FROM sales;"}
  safe: false
- name: view-split-through-a-materialized-one
  dialect: postgres
  both: {3_ids.sql: "CREATE VIEW ids AS SELECT id FROM sales;"}
  head: {3_ids.sql: "CREATE MATERIALIZED VIEW kept AS SELECT id FROM sales; CREATE VIEW ids AS SELECT id FROM kept;"}
  safe: false
- name: lookup-on-a-key-that-was-dropped
  dialect: postgres
  both:
    0_shops.sql: "CREATE TABLE shops (id int PRIMARY KEY, town text); ALTER TABLE shops DROP CONSTRAINT shops_pkey;"
    3_ids.sql: "CREATE VIEW ids AS SELECT s.id FROM sales s;"
  head: {3_ids.sql: "CREATE VIEW ids AS SELECT s.id, h.town FROM sales s LEFT JOIN shops h ON h.id = s.id;"}
  safe: false
- name: included-file-renamed
  dialect: postgres
  both: {all.sql: "\\i 2_load.sql\n"}
  head: {2_load.sql: null, 2_load_sales.sql: "INSERT INTO sales SELECT id, amount, day FROM src;"}
  safe: false
- name: file-renamed-that-a-script-runs
  dialect: postgres
  both: {run.sh: "psql -f 2_load.sql\n"}
  head: {2_load.sql: null, 2_load_sales.sql: "INSERT INTO sales SELECT id, amount, day FROM src;"}
  safe: false
- name: file-renamed-that-only-a-readme-names
  dialect: postgres
  both: {README.md: "See 2_load.sql.\n"}
  head: {2_load.sql: null, 2_load_sales.sql: "INSERT INTO sales SELECT id, amount, day FROM src;"}
  safe: true
- name: plain-index-dropped
  dialect: postgres
  both: {3_index.sql: "CREATE INDEX by_day ON sales (day);"}
  head: {4_drop.sql: "DROP INDEX by_day;"}
  safe: true
- name: unique-index-dropped
  dialect: postgres
  both: {3_index.sql: "CREATE UNIQUE INDEX by_day ON sales (day);"}
  head: {4_drop.sql: "DROP INDEX by_day;"}
  safe: false
- name: view-replaced-with-a-column-in-front
  dialect: postgres
  both: {3_ids.sql: "CREATE OR REPLACE VIEW ids AS SELECT id FROM sales;"}
  head: {3_ids.sql: "CREATE OR REPLACE VIEW ids AS SELECT day, id FROM sales;"}
  safe: false
- name: view-replaced-with-a-column-at-the-end
  dialect: postgres
  both: {3_ids.sql: "CREATE OR REPLACE VIEW ids AS SELECT id FROM sales;"}
  head: {3_ids.sql: "CREATE OR REPLACE VIEW ids AS SELECT id, day FROM sales;"}
  safe: true
- name: column-widened-under-a-view
  dialect: postgres
  both: {3_ids.sql: "CREATE VIEW ids AS SELECT id FROM sales;"}
  head: {4_widen.sql: "ALTER TABLE sales ALTER COLUMN id TYPE bigint;"}
  safe: false
- name: column-widened-that-no-view-uses
  dialect: postgres
  head: {4_widen.sql: "ALTER TABLE sales ALTER COLUMN id TYPE bigint;"}
  safe: true
- name: upsert-assignments-swapped
  dialect: postgres
  both:
    2_load.sql: &upsert |
      INSERT INTO sales (id, amount, day) SELECT id, amount, day FROM src
      ON CONFLICT (id) DO UPDATE SET amount = excluded.amount, day = excluded.day;
  head:
    2_load.sql: |
      INSERT INTO sales (id, amount, day) SELECT id, amount, day FROM src
      ON CONFLICT (id) DO UPDATE SET day = excluded.day, amount = excluded.amount;
  safe: true
- name: upsert-assignment-removed
  dialect: postgres
  both: {2_load.sql: *upsert}
  head:
    2_load.sql: |
      INSERT INTO sales (id, amount, day) SELECT id, amount, day FROM src
      ON CONFLICT (id) DO UPDATE SET day = excluded.day;
  safe: false
