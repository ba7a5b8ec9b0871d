# Each change lists every finding, as `asset: effect` or `asset: effect technical_class`.
- name: a column that is named breaks its reader, in any role
  sql: |
    CREATE TABLE t (a int, b int, c int, d int);
    CREATE VIEW picks AS SELECT a, c FROM t WHERE b > 0;
    CREATE VIEW idle AS WITH x AS (SELECT c, d FROM t) SELECT c FROM x;
    CREATE VIEW uses_a AS SELECT a FROM picks;
    CREATE VIEW uses_c AS SELECT c FROM picks;
  changes:
    drop t.a: {picks: breaks missing_field, uses_a: changes changed_values, uses_c: stalls}
    drop t.b: {picks: breaks, uses_a: changes, uses_c: changes}
    drop t.d: {idle: breaks}
    rename t.d e: {idle: breaks}
    deprecate t.d: {idle: breaks}
    redefine t.a: {picks: changes changed_values, uses_a: changes}
    redefine t.b: {picks: changes, uses_a: changes, uses_c: changes}
    redefine t.d: {}
    add t.e: {}
    reclassify t.a restricted: {picks: changes, uses_a: changes}

- name: a star passes the loss on, and breaks only who names the column
  sql: |
    CREATE TABLE t (a int, b int);
    CREATE VIEW everything AS SELECT * FROM t;
    CREATE VIEW uses_a AS SELECT a FROM everything;
    CREATE VIEW uses_b AS SELECT b FROM everything;
  changes:
    drop t.a: {everything: changes missing_field, uses_a: breaks}
    rename t.a z: {everything: changes, uses_a: breaks}
    add t.c: {}

- name: stars matched by position must keep their width
  sql: |
    CREATE TABLE l (a int, b int);
    CREATE TABLE r (a int, b int);
    CREATE VIEW stacked AS SELECT * FROM l UNION ALL SELECT * FROM r;
  changes:
    drop l.b: {stacked: breaks}
    add r.c: {stacked: breaks}
    drop l.b; drop r.b: {stacked: changes}
    add l.c; add r.c: {}

- name: a new column can make a name ambiguous
  sql: |
    CREATE TABLE l (k int, a int);
    CREATE TABLE r (k int, b int);
    CREATE VIEW joined AS SELECT a, r.b FROM l JOIN r ON l.k = r.k;
  changes:
    add r.a: {joined: breaks compilation_failure}
    add l.b: {}
    drop r.k: {joined: breaks broken_join}
    retype r.k text: {joined: breaks broken_join}

- name: a dropped name silently binds to the outer table
  sql: |
    CREATE TABLE o (k int, flag int);
    CREATE TABLE i (k int, flag int);
    CREATE VIEW v AS SELECT o.k FROM o WHERE EXISTS (SELECT 1 FROM i WHERE flag = 1);
  changes:
    drop i.flag: {v: changes}

- name: types
  sql: |
    CREATE TABLE t (n int, at timestamptz);
    CREATE VIEW copy AS SELECT n FROM t;
    CREATE VIEW total AS SELECT SUM(n) AS s FROM copy;
    CREATE VIEW days AS SELECT CAST(at AS date) AS day FROM t;
  changes:
    retype t.n bigint: {}
    retype t.n smallint: {copy: changes changed_type, total: changes changed_type}
    retype t.n text: {copy: changes, total: breaks changed_type}
    retype t.at timestamp: {days: changes}

- name: an aggregate stops a grain change, but its sum changes
  sql: |
    CREATE TABLE lines (k int, n int);
    CREATE VIEW copy AS SELECT k, n FROM lines;
    CREATE VIEW totals AS SELECT k, SUM(n) AS s FROM copy GROUP BY k;
    CREATE VIEW counted AS SELECT COUNT(*) AS c FROM lines;
  changes:
    regrain lines: {copy: changes changed_grain, totals: changes changed_grain, counted: changes}
    drop lines: {copy: breaks, counted: breaks, totals: changes}
    rename lines rows: {copy: breaks, counted: breaks, totals: stalls}

- name: what cannot be read is unknown, and so is everything below it
  sql: |
    CREATE TABLE t (a int, b int);
    CREATE VIEW murky AS SELECT a FROM t WHERE ((( ;
    CREATE VIEW below AS SELECT a FROM murky;
  changes:
    drop t.b: {murky: unknown, below: unknown}

- name: cycles end
  sql: |
    CREATE TABLE a (x int);
    CREATE TABLE b (x int);
    INSERT INTO a (x) SELECT x FROM b;
    INSERT INTO b (x) SELECT x + 1 FROM a;
  changes:
    redefine a.x: {b: changes}

- name: a name that two schemas have
  sql: |
    CREATE TABLE sales.t (a int);
    CREATE TABLE archive.t (a int);
    CREATE VIEW v AS SELECT a FROM t;
  changes:
    drop sales.t.a: {v: unknown}

- name: some results depend on what a column is called, or where it stands
  sql: |
    CREATE TABLE l (k int, j int, a int);
    CREATE TABLE r (k int, j int, b int);
    CREATE TABLE p (x int, y int);
    CREATE VIEW paired AS SELECT b FROM l NATURAL JOIN r;
    CREATE VIEW document AS SELECT row_to_json(p) AS d FROM p;
    CREATE VIEW ranked AS SELECT * FROM p ORDER BY 2 LIMIT 5;
  changes:
    rename l.j z: {paired: changes}
    rename p.x z: {document: changes, ranked: changes}
    drop p.x: {document: changes, ranked: breaks}

- name: a widening that still shows
  sql: |
    CREATE TABLE t (n int, amount numeric(10, 2));
    CREATE TABLE fixed (n int);
    CREATE VIEW halves AS SELECT n / 2 AS h FROM t;
    CREATE VIEW hashed AS SELECT md5(amount::text) AS h FROM t;
    CREATE VIEW total AS SELECT sum(amount) AS s FROM t;
    INSERT INTO fixed (n) SELECT n FROM t;
  changes:
    retype t.n bigint: {fixed: changes}
    retype t.n numeric(12, 2): {halves: changes, fixed: changes}
    retype t.amount numeric(14, 2): {}
    retype t.amount numeric(14, 4): {hashed: changes}
    retype t.n text: {halves: breaks, fixed: breaks}
    retype fixed.n date: {model.sql: breaks}

- name: types that cannot work together
  sql: |
    CREATE TABLE t (n int, doc jsonb);
    CREATE TABLE u (m int);
    CREATE VIEW filled AS SELECT coalesce(n, 0) AS n FROM t;
    CREATE VIEW stacked AS SELECT n FROM t UNION ALL SELECT m FROM u;
    CREATE VIEW picked AS SELECT doc ->> 'k' AS k FROM t;
  changes:
    retype t.n text: {filled: breaks, stacked: breaks}
    retype t.doc text: {picked: breaks}

- name: statements that change a table in place
  sql: |
    CREATE TABLE s (k int, x int, spare int);
    CREATE TABLE t (k int, a int, flag int, other int);
    CREATE TEMP TABLE work AS SELECT k, x, spare FROM s;
    MERGE INTO t USING work w ON t.k = w.k WHEN MATCHED AND t.flag = 1 THEN UPDATE SET a = w.x;
    CREATE VIEW v AS SELECT a FROM t;
  changes:
    drop s.x: {t: breaks, v: changes}
    drop s.spare: {t: breaks, v: stalls}
    redefine s.spare: {}
    drop t.flag: {model.sql: breaks}
    drop t.other: {}
