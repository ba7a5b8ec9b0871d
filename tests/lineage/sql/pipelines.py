"""Random pipelines of SQL models, with data. DuckDB runs each candidate, and one that it refuses is thrown away."""

from random import Random

import duckdb

# Few names, so that tables share them and names become ambiguous.
NAMES = list("abcdefg")


class Pipeline:
    def __init__(self, seed):
        self.random = Random(seed)
        self.database = duckdb.connect(config={"threads": 1})
        self.columns, self.sources, self.models = {}, {}, {}
        self.aliases = 0
        for name in ("s0", "s1", "s2"):
            self._add_source(name)
        while len(self.models) < 8:
            self._try_model(f"m{len(self.models)}")

    @property
    def files(self):
        return {f"{name}.sql": sql for name, sql in (self.sources | self.models).items()}

    def chance(self, share):
        return self.random.random() < share

    def _add_source(self, name):
        columns = self.columns[name] = self.random.sample(NAMES, self.random.randint(2, 4))
        self.sources[name] = f"CREATE TABLE {name} ({', '.join(f'{each} BIGINT' for each in columns)})"
        cells = ["NULL", *map(str, [0, 1, 2, 3] * 3)]
        rows = (f"({', '.join(self.random.choice(cells) for _ in columns)})" for _ in range(6))
        self.database.execute(f"{self.sources[name]}; INSERT INTO {name} VALUES {', '.join(rows)}")

    def _try_model(self, name):
        try:
            sql = self._script(name)
            self.database.execute(f"BEGIN; {sql}")
            result = self.database.execute(f"SELECT * FROM {name}")
            columns = [each[0] for each in result.description]
            # DuckDB renames a repeated column to a_1, which no other database does.
            is_usable = all(each in NAMES for each in columns) and 0 < len(result.fetchall()) < 60
        except duckdb.Error:
            is_usable = False
        try:
            self.database.execute("COMMIT" if is_usable else "ROLLBACK")
        except duckdb.TransactionException:
            return
        if is_usable:
            self.models[name], self.columns[name] = sql, columns

    def _script(self, name):
        query, columns = self.query(self.columns, 2)
        form = self.random.choice(
            ["create"] * 6 + ["insert", "listed", "by name", "temporary", "update", "merge", "delete"]
        )
        if form == "create":
            return f"CREATE TABLE {name} AS {query}"
        if form == "temporary":
            outer, _ = self.select({"work": columns}, 0)
            return f"CREATE TEMP TABLE work AS {query}; CREATE TABLE {name} AS {outer}; DROP TABLE work"
        listed = ", ".join(columns)
        table = f"CREATE TABLE {name} ({', '.join(f'{each} BIGINT' for each in columns)}); "
        placement = {"listed": f"({listed})", "by name": "BY NAME"}.get(form, "")
        insert = f"INSERT INTO {name} {placement} {query}"
        other = self.random.choice(list(self.columns))
        own, theirs = (lambda: self.random.choice(columns)), (lambda: self.random.choice(self.columns[other]))
        key = theirs()
        # One source row for each key, or the engine may pick any.
        single = f"(SELECT {key} AS k, max({theirs()}) AS v FROM {other} GROUP BY 1) AS z"
        more = {
            "update": f"; UPDATE {name} SET {own()} = z.v + {own()} FROM {single} WHERE {own()} = z.k",
            "delete": f"; DELETE FROM {name} WHERE {own()} IN "
            f"(SELECT z.{key} FROM {other} AS z WHERE z.{theirs()} > 1)",
            "merge": f"; MERGE INTO {name} USING {single} ON {name}.{own()} = z.k "
            f"WHEN MATCHED THEN UPDATE SET {own()} = z.v WHEN NOT MATCHED THEN INSERT ({own()}) VALUES (z.k)",
        }
        return table + insert + more.get(form, "")

    def query(self, tables, depth):
        if depth and self.chance(0.25):
            name, (body, columns) = self._alias("c"), self.query(tables, depth - 1)
            rest, result = self.select(tables | {name: columns}, depth - 1, prefer=name if self.chance(0.8) else None)
            return f"WITH {name} AS ({body}) {rest}", result
        left, columns = self.select(tables, depth)
        if self.chance(0.2):
            right, others = self.select(tables, 0, width=len(columns))
            operator = self.random.choice(["UNION ALL", "UNION", "EXCEPT", "INTERSECT", "UNION ALL BY NAME"])
            return f"({left}) {operator} ({right})", list(dict.fromkeys(columns + others * ("NAME" in operator)))
        return left, columns

    def select(self, tables, depth, prefer=None, width=None):
        source, scope = self._from(tables, depth, prefer)
        where = f" WHERE {self._condition(scope, tables, depth)}" if self.chance(0.35) else ""
        names = self.random.sample(NAMES, min(width or self.random.randint(1, 3), len(NAMES)))
        if self.chance(0.35):
            items, names = self._star(scope)
            return f"SELECT {'DISTINCT ' * self.chance(0.15)}{items} FROM {source}{where}", names
        if self.chance(0.25):
            key = self._column(scope)
            sums = [
                self.random.choice(["count(*)", *(f"{f}({self._column(scope)})" for f in ("sum", "max", "count"))])
                for _ in names[1:]
            ]
            items = ", ".join(f"{each} AS {name}" for each, name in zip([key, *sums], names, strict=True))
            having = f" HAVING min({self._column(scope)}) < 2" if self.chance(0.2) else ""
            return (
                f"SELECT {items} FROM {source}{where} GROUP BY {self.random.choice([key, '1', 'ALL'])}{having}",
                names,
            )
        items = ", ".join(f"{self._value(scope, tables, depth)} AS {name}" for name in names)
        ending = self.random.choice(
            [""] * 6
            + [
                " ORDER BY ALL LIMIT 3",
                f" ORDER BY {self._column(scope)}",
                f" QUALIFY rank() OVER (ORDER BY {self._column(scope)}) < 3",
            ]
        )
        return f"SELECT {'DISTINCT ' * self.chance(0.1)}{items} FROM {source}{where}{ending}", names

    def _alias(self, prefix):
        self.aliases += 1
        return f"{prefix}{self.aliases}"

    def _table(self, tables, depth, prefer=None):
        alias = self._alias("t")
        if depth and not prefer and self.chance(0.2):
            body, columns = self.query(tables, depth - 1)
            return f"({body}) AS {alias}", {alias: columns}
        name = prefer or self.random.choice(list(tables)[-6:] + list(tables)[:3])
        return f"{name} AS {alias}", {alias: tables[name]}

    def _from(self, tables, depth, prefer):
        source, scope = self._table(tables, depth, prefer)
        if self.chance(0.4):
            other, more = self._table(tables, depth)
            shared = sorted({*next(iter(scope.values()))} & {*next(iter(more.values()))})
            side = self.random.choice(["", "", "LEFT ", "FULL "])
            if shared and self.chance(0.4):
                source += (
                    f" NATURAL {side}JOIN {other}" if self.chance(0.25) else f" {side}JOIN {other} USING ({shared[0]})"
                )
            else:
                source += f" {side}JOIN {other} ON {self._column(scope, 1)} = {self._column(more, 1)}"
            scope |= more
        return source, scope

    def _star(self, scope):
        alias = self.random.choice(list(scope))
        whole = self.chance(0.5)
        columns = list(dict.fromkeys(name for each in scope.values() for name in each)) if whole else scope[alias]
        star, name = "*" if whole else f"{alias}.*", self.random.choice(columns)
        spare = self.random.choice([each for each in NAMES if each not in columns] or ["a"])
        return self.random.choice(
            [
                *[(star, columns)] * 3,
                (f"{star} EXCLUDE ({name})", [each for each in columns if each != name] or columns),
                (f"{star} REPLACE ({self._column(scope)} + 1 AS {name})", columns),
                (f"{star}, {self._column(scope)} AS {spare}", [*columns, spare]),
            ]
        )

    def _column(self, scope, qualified=0.5):
        alias = self.random.choice(list(scope))
        return f"{alias}." * self.chance(qualified) + self.random.choice(scope[alias])

    def _subquery(self, scope, tables, projection):
        table, inner = self._table(tables, 0)
        selected = projection(self._column(inner))
        return f"(SELECT {selected} FROM {table} WHERE {self._column(inner)} = {self._column(scope)})"

    def _value(self, scope, tables, depth):
        first, second, third = (self._column(scope) for _ in range(3))
        forms = [
            *[first] * 5,
            f"{first} + {second}",
            f"coalesce({first}, {second})",
            f"CASE WHEN {first} > 1 THEN {second} ELSE {third} END",
            f"sum({first}) OVER (PARTITION BY {second})",
            f"count(*) OVER (PARTITION BY {first})",
            f"rank() OVER (ORDER BY {first})",
            f"({{'x': {first}, 'y': {second}}}).x",
            self._subquery(scope, tables, "max({})".format),
            self._subquery(scope, tables, lambda column: "count(*)"),
        ]
        return self.random.choice(forms)

    def _condition(self, scope, tables, depth):
        column = self._column(scope)
        forms = [
            *[f"{column} > 0"] * 2,
            f"{column} IN (1, 2) OR {self._column(scope)} IS NULL",
            f"EXISTS {self._subquery(scope, tables, str)}",
            f"NOT EXISTS {self._subquery(scope, tables, lambda column: '*')}",
            f"{column} IN {self._subquery(scope, tables, str)}",
        ]
        return self.random.choice(forms)
