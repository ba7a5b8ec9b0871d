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
