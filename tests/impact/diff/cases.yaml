# Each case: a view's query before and after, and its changes as "KIND[.COLUMN] [TO] [(ASPECT)]".
# The tables are a(id key, x, y, code) and b(id key, a_id, z).
layout, case and comments:
  - select id, x + 1 as n from a where y > 0
  - "SELECT a.ID,\n  (X+1) n -- more\nFROM a WHERE /* only */ y>0"
names of CTEs and aliases:
  - with first as (select id, x from a) select f.id, b.z from first f join b on b.id = f.id
  - with other as (select id, x from a) select o.id, q.z from other o inner join b q on o.id = q.id
wrappers, an unused CTE and a spelt-out star:
  - select * from a where x > 0 and y > 0
  - with unused as (select 1), s as (select * from a) select id, x, y, code from (select * from s where y > 0 and x > 0) t
an expression moved past a filter:
  - select x + 1 as n from a where y > 0
  - with s as (select x + 1 as n, y from a) select n from s where y > 0
grouping by position, and an order that cuts nothing:
  - select code, sum(x) as n from a group by 1 order by n
  - select code, sum(x) as n from a group by code
a recursive CTE's name:
  - with recursive r(n) as (select id from a union all select n + 1 from r where n < 5) select n from r
  - with recursive up(n) as (select id from a union all select n + 1 from up where n < 5) select n from up
a literal:
  - select id, x * 2 as n from a
  - select id, x * 3 as n from a
  - redefine.n (expression)
a constant:
  - select id, 'a' as source from a
  - select id, 'A' as source from a
  - redefine.source (expression)
an expression deep in a chain:
  - with p as (select id, x + 1 as n from a), q as (select id, n * 2 as n from p) select id, n - 1 as n from q
  - with p as (select id, x + 2 as n from a), q as (select id, n * 2 as n from p) select id, n - 1 as n from q
  - redefine.n (expression)
brackets:
  - select (x + y) * 2 as n from a
  - select x + y * 2 as n from a
  - redefine.n (expression)
the other side of a self-join:
  - select p.x from a p join a q on p.y = q.id
  - select q.x from a p join a q on p.y = q.id
  - redefine.x (expression)
a window moved past a filter:
  - select sum(x) over () as n from a where y > 0
  - with s as (select sum(x) over () as n, y from a) select n from s where y > 0
  - redefine.n (expression)
a default moved past an outer join:
  - select a.id, coalesce(s.z, 0) as z from a left join b s on s.id = a.id
  - select a.id, s.z from a left join (select id, coalesce(z, 0) as z from b) s on s.id = a.id
  - redefine.z (expression)
a subquery's filter:
  - select id, (select max(z) from b where b.a_id = a.id) as n from a
  - select id, (select max(z) from b where b.a_id = a.x) as n from a
  - redefine.n (expression)
one branch of a union:
  - select id, x from a union all select id, z from b
  - select id, x from a union all select id, z + 1 from b
  - redefine.x (expression)
a filter:
  - select code, sum(x) as n from a group by code
  - select code, sum(x) as n from a where y > 0 group by code
  - redefine (filter)
a filter that names no column:
  - select id from a
  - select * from (select id from a) as edited where random() > 0
  - redefine (filter)
a limit:
  - select id from a order by x limit 5
  - select id from a order by x desc limit 5
  - redefine (filter)
a column that only a filter uses:
  - select id from (select id, x + 1 as n from a) t where n > 0
  - select id from (select id, x + 2 as n from a) t where n > 0
  - redefine (filter)
a join's kind:
  - select a.id from a join b on b.id = a.id
  - select a.id from a left join b on b.id = a.id
  - redefine (join)
a join that can fan out:
  - select a.x from a join b on b.id = a.id
  - select a.x from a join b on b.a_id = a.id
  - regrain (join)
a grouping:
  - select code, sum(x) as n from a group by code
  - select code, y, sum(x) as n from a group by code, y
  - regrain one row for each code, y
  - add.y INT
distinct:
  - select distinct x from a
  - select x from a
  - regrain
a union that keeps repeats:
  - select x from a union select z from b
  - select x from a union all select z from b
  - regrain
a mapping:
  - select case code when 'a' then 'open' else 'closed' end as state from a
  - select case code when 'a' then 'open' when 'p' then 'paused' else 'closed' end as state from a
  - recode.state open, paused, closed (code_mapping)
a cast:
  - select cast(x as int) as n from a
  - select cast(x as bigint) as n from a
  - retype.n BIGINT
columns:
  - select id, x, y as old from a
  - select id, y as new, code from a
  - drop.x
  - rename.old new
  - add.code TEXT
swapped names:
  - select x as p, y as q from a
  - select y as p, x as q from a
  - redefine.p (expression)
  - redefine.q (expression)
order:
  - select x, y from a
  - select y, x from a
  - redefine (column_order)
what does not parse:
  - select x from a
  - select x from a where (((
  - redefine (unknown)
a name that no table has:
  - select x from a
  - select x from a where nothing > 0
  - redefine (fails)
  - redefine (filter)
a wider cast, where the old one rounded:
  - select cast(x / 3.0 as decimal(10, 2)) as n from a
  - select cast(x / 3.0 as decimal(12, 4)) as n from a
  - retype.n DECIMAL(12, 4)
  - redefine.n (expression)
a wider cast, where the old one cut:
  - select cast(code as varchar(2)) as n from a
  - select cast(code as varchar(20)) as n from a
  - retype.n VARCHAR(20)
  - redefine.n (expression)
an inner order that an outer limit cuts:
  - with s as (select x from a order by y) select x from s limit 1
  - with s as (select x from a order by y desc) select x from s limit 1
  - redefine (logic)
an inner order that nothing heeds:
  - with s as (select x from a order by y) select x from s
  - with s as (select x from a order by y desc) select x from s
a function that makes rows:
  - select id from a
  - select id, regexp_split_to_table(code, ',') as part from a
  - redefine (logic)
  - add.part
another outer query's column:
  - select x from a o where exists (select 1 from a m where exists (select 1 from a i where i.x > o.x))
  - select x from a o where exists (select 1 from a m where exists (select 1 from a i where i.x > m.x))
  - redefine (filter)
brackets among conditions:
  - select id from a where x > 0 and (y > 0 and id > 0)
  - select id from a where (x > 0 and y > 0) and id > 0
