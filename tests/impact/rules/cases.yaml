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
    reclassify t.a restricted: {picks: unknown, uses_a: unknown}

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
