"""Random PostgreSQL projects with keys, triggers, kin, branches and DDL between their writes, and edits to them."""

import random
import re

TABLES = ("src", "top", "mid", "low", "log", "heir", "whole", "part")
COLUMNS = ("id", "a", "b")
_PLAIN = ("src", "top", "mid", "low", "log", "whole")
_ACTIONS = ("ON DELETE CASCADE", "ON DELETE SET NULL", "ON DELETE CASCADE ON UPDATE CASCADE")
_ALIKE = (
    ("a", "b"),
    ("src", "top", "log", "whole"),
    ("CASCADE", "SET NULL"),
    ("AFTER", "BEFORE"),
    ("INSERT ON", "UPDATE ON", "DELETE ON"),
    ("NEW", "OLD"),
    ("DELETE FROM", "TRUNCATE"),
)
_NUMBER = re.compile(r"(?<![\w(])\d\b")


class Project:
    """`files` are lists of statements, and run in their order."""

    def __init__(self, seed):
        self.random, self.names, self.functions = random.Random(seed), 0, []
        self.pick = self.random.choice
        picked = f"SELECT id, a + {self.digit()} AS a, b FROM src WHERE {self.condition()}"
        door = f"SELECT id, a AS a, b AS b FROM top WHERE {self.condition()}"
        self.files = [
            self.tables(),
            [f"CREATE VIEW picked AS {picked}", f"CREATE VIEW door AS {door}"],
            [self.rows(table) for table in _PLAIN] + ["INSERT INTO heir VALUES (21, 1, 2), (22, 3, 4)"],
            *([self.statement() for _ in range(self.pick((1, 1, 2)))] for _ in range(3)),
        ]

    def digit(self):
        return self.random.randint(1, 6)

    def name(self):
        self.names += 1
        return f"r{self.names}"

    def column(self):
        return self.pick(COLUMNS)

    def condition(self, row=""):
        return f"{row}{self.column()} {self.pick('<>')} {self.digit()}"

    def tables(self):
        rest, bounds = "a int, b int DEFAULT 1", "FOR VALUES FROM (MINVALUE) TO (MAXVALUE)"
        attached = f"CREATE TABLE part (id int, {rest}); ALTER TABLE whole ATTACH PARTITION part {bounds}"
        return [
            f"CREATE TABLE src (id int, {rest})",
            f"CREATE TABLE log (id int, {rest})",
            f"CREATE TABLE top (id int PRIMARY KEY, {rest})",
            f"CREATE TABLE mid (id int PRIMARY KEY, a int REFERENCES top (id) {self.pick(_ACTIONS)}, b int)",
            f"CREATE TABLE low (id int, a int, b int, FOREIGN KEY (a) REFERENCES mid {self.pick(_ACTIONS)})",
            "CREATE TABLE heir () INHERITS (log)",
            f"CREATE TABLE whole (id int, {rest}) PARTITION BY RANGE (id)",
            self.pick([f"CREATE TABLE part PARTITION OF whole {bounds}", attached]),
        ]

    def rows(self, table):
        values = ", ".join(f"({number}, {self.digit()}, {self.digit()})" for number in range(1, 8))
        return f"INSERT INTO {table} VALUES {values}"

    def source(self):
        return self.pick(("picked", "picked", "door", *TABLES))

    def filter(self):
        inner = f"{self.column()} IN (SELECT {self.column()} FROM {self.source()} WHERE {self.condition()})"
        return self.pick([self.condition(), inner, inner])

    def write(self, targets=("top", "top", "door", *TABLES), value=""):
        table, source = self.pick(targets), self.source()
        value = value or self.pick([self.digit(), f"(SELECT max({self.column()}) FROM {source})"])
        new_id = f"id + {self.random.randint(10, 99) * 100}"
        return self.pick(
            [
                f"DELETE FROM {table} WHERE {self.filter()}",
                f"DELETE FROM {table} WHERE {self.filter()}",
                f"UPDATE {table} SET b = {value} WHERE {self.filter()}",
                f"UPDATE {table} SET {self.pick('ab')} = {value}",
                f"UPDATE {table} SET id = {new_id} WHERE {self.filter()}",
                f"INSERT INTO {table} (id, a) SELECT {new_id}, a FROM {source} WHERE {self.condition()}",
                f"INSERT INTO {table} (id, b) VALUES ({self.random.randint(30, 99)}, {value})",
                self.pick(
                    [
                        f"DELETE FROM {table}",
                        f"TRUNCATE {table} CASCADE",
                        f"INSERT INTO top SELECT * FROM {source} ON CONFLICT (id) DO UPDATE SET b = excluded.b",
                        f"MERGE INTO {table} t USING {source} s ON t.id = s.{self.column()} WHEN MATCHED THEN DELETE",
                    ]
                ),
            ]
        )

    def trigger(self):
        name, table = self.name(), self.pick(("top", "top", "mid", "low", "whole", "part", "src"))
        event = self.pick(["INSERT", "DELETE", "UPDATE", "UPDATE OF b"])
        row = "OLD" if event == "DELETE" else "NEW"
        write = self.pick(
            [f"UPDATE log SET b = b + {self.digit()}", self.write(["log", "heir"], self.pick(["", f"{row}.a"]))]
        )
        test = self.condition(f"{row}.")
        moment, body = self.pick(
            [
                ("AFTER", f"{write};"),
                ("AFTER", f"{write};"),
                ("AFTER", f"IF {test} THEN {write}; END IF;"),
                ("BEFORE", f"IF {test} THEN RETURN NULL; END IF;"),
                ("BEFORE", f"NEW.b := NEW.a + {self.digit()};" if row == "NEW" else f"{write};"),
            ]
        )
        when = self.pick(["", "", f"WHEN ({self.condition(f'{row}.')})"])
        switch = f"ALTER TABLE {table} DISABLE TRIGGER {name}"
        function = (
            f"CREATE FUNCTION {name}_does() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body} RETURN {row}; END $$"
        )
        made = f"CREATE TRIGGER {name} {moment} {event} ON {table} FOR EACH ROW {when} EXECUTE FUNCTION {name}_does()"
        if self.digit() > 3:
            self.functions.append(function)
        else:
            made = f"{function};\n{made}"
        return made, self.pick([switch, f"DROP TRIGGER {name} ON {table}"])

    def block(self):
        query = f"FROM {self.source()} WHERE {self.condition()}"
        body = self.pick(
            [
                f"IF (SELECT count(*) {query}) > {self.digit()} THEN {self.write()}; END IF;",
                f"SELECT count(*) INTO n {query}; IF n < {self.digit()} THEN RETURN; END IF; {self.write()};",
                f"FOR n IN SELECT a {query} LOOP UPDATE {self.pick(TABLES)} SET b = b + 1; END LOOP;",
                f"FOR n IN SELECT a {query} LOOP DELETE FROM {self.pick(TABLES)} WHERE id = n; END LOOP;",
                f"SELECT max(a) INTO n {query}; {self.write(value='n')};",
                f"{self.pick([f'PERFORM 1 {query}', self.write()])}; IF FOUND THEN {self.write()}; END IF;",
                f"{self.write()}; GET DIAGNOSTICS n = ROW_COUNT; {self.write(value='n')};",
            ]
        )
        name, block = self.name(), f"$$ DECLARE n int; BEGIN {body} END $$"
        procedure = f"CREATE PROCEDURE {name}() LANGUAGE plpgsql AS {block};\n"
        guarded = f"DO $$ BEGIN IF (SELECT min(b) {query}) < 3 THEN CALL {name}(); END IF; END $$"
        return self.pick([f"DO {block}", f"{procedure}CALL {name}()", procedure + guarded])

    def statement(self):
        kind = self.random.random()
        if kind < 0.25:
            return self.trigger()
        if kind < 0.32:
            table = self.pick(TABLES)
            return self.pick(
                [
                    f"ALTER TABLE {table} ALTER COLUMN b SET DEFAULT {self.digit()}",
                    f"ALTER TABLE {table} ALTER COLUMN b TYPE int USING b + {self.digit()}",
                    "ALTER TABLE low DROP CONSTRAINT low_a_fkey",
                    "ALTER TABLE src ADD FOREIGN KEY (id) REFERENCES top ON DELETE CASCADE NOT VALID",
                ]
            )
        return self.block() if kind < 0.48 else self.write()

    def sides(self):
        """The base's files, and the head's after one edit."""
        base = [[each if isinstance(each, str) else each[0] for each in file] for file in self.files]
        base[-1] += [each[1] for file in self.files for each in file if not isinstance(each, str) and self.digit() < 3]
        base[1] += self.functions
        head, self.functions = [list(file) for file in base], []
        in_place = [self.edit_a_number, self.edit_a_word] * 3
        self.pick([*in_place, self.move, self.move, self.swap_files, self.remove, self.add])(head)
        head[1] += self.functions
        return base, head

    def edit_a_number(self, files):
        file = self.pick([files[1], *files[1:]])
        at = self.random.randrange(len(file))
        if found := list(_NUMBER.finditer(file[at])):
            start, end = self.pick(found).span()
            file[at] = f"{file[at][:start]}{(int(file[at][start]) + 2) % 7}{file[at][end:]}"

    def edit_a_word(self, files):
        file = self.pick([files[1], *files[:2], *files[3:]])
        at = self.random.randrange(len(file))
        found = [(each, words) for words in _ALIKE for each in re.finditer(rf"\b({'|'.join(words)})\b", file[at])]
        if found:
            word, words = self.pick(found)
            other = self.pick([each for each in words if each != word[0]])
            file[at] = file[at][: word.start()] + other + file[at][word.end() :]

    def remove(self, files):
        file = self.pick(files[3:])
        return file.pop(self.random.randrange(len(file)))

    def add(self, files, statement=None):
        file, statement = self.pick(files[3:]), statement or self.statement()
        file.insert(self.random.randint(0, len(file)), statement if isinstance(statement, str) else statement[0])

    def move(self, files):
        self.add(files, self.remove(files))

    def swap_files(self, files):
        first, second = self.random.sample(range(2, len(files)), 2)
        files[first], files[second] = files[second], files[first]


def texts(files):
    return {
        f"{number}_step": "".join(f"{each};\n" for each in file) or "-- Nothing." for number, file in enumerate(files)
    }
