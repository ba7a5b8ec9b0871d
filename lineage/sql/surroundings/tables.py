"""What CREATE and ALTER say of a table beside its columns' names and types: defaults, constraints and options."""

import re
from collections.abc import Iterator

from sqlglot import exp

from lineage.sql.dialects import Dialect
from lineage.sql.surroundings.notes import NOT_NULL, UNIQUE, WHOLE, Note, Topic
from lineage.sql.surroundings.words import names_in, objects_in, words_of

_FILLS = (
    exp.DefaultColumnConstraint,
    exp.AutoIncrementColumnConstraint,
    exp.GeneratedAsIdentityColumnConstraint,
    exp.OnUpdateColumnConstraint,
)
_COMPARES = (exp.CollateColumnConstraint, exp.CharacterSetColumnConstraint, exp.CaseSpecificColumnConstraint)
_KEYS = (exp.PrimaryKey, exp.PrimaryKeyColumnConstraint, exp.UniqueColumnConstraint)
# Edges, names or types already say these, or they only describe.
_SAID_ELSEWHERE = (
    exp.ComputedColumnConstraint,
    exp.CommentColumnConstraint,
    exp.IndexColumnConstraint,
    exp.Identifier,
    exp.RenameColumn,
    exp.AlterRename,
    exp.SwapTable,
    exp.Query,
    exp.SchemaCommentProperty,
)
_ONLY_STORAGE = re.compile(
    r"(?:cluster|(?:compound |interleaved )?sortkey|dist(?:key|style|ributed|ribution)|encode|compress|codec|tablespace"
    r"|fillfactor|autovacuum|toast|parallel|transient|backup|data_retention|max_data_ext|unlogged"
    r"|(?:with )?tag|labels|description|friendly_name|comment|auto_increment|algorithm|lock =|definer|row_format"
    r"|change_track|with data|warehouse|key_block|stats_|(?:non)?clustered|on \S+$|textimage|engine = innodb"
    r"|delta\.auto)"
)
# Here INSERT OVERWRITE replaces partitions, so how a table is cut decides which rows go.
_OVERWRITES_PARTITIONS = ("hive", "spark", "spark2", "databricks", "athena", "trino", "presto")


def of_definition(tree: exp.Create | exp.Alter, dialect: Dialect) -> Iterator[Note]:
    reader = _Reader(dialect)
    listed = tree.this.expressions if isinstance(tree.this, exp.Schema) else []
    said = (each for name in ("actions", "options") for each in tree.args.get(name) or ())
    for part in filter(None, (*listed, *said, tree.args.get("properties"))):
        yield from reader.notes(part, WHOLE)
    if isinstance(tree, exp.Create) and tree.expression:
        # The query gives the values, and these types may round or cut them.
        yield from (reader.option(each) for each in listed if isinstance(each, exp.ColumnDef) and each.kind)


class _Reader:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect

    def notes(self, part: exp.Expr, column: str) -> Iterator[Note]:
        if isinstance(part, exp.ColumnDef):
            yield from self._of_column(part)
        elif isinstance(part, exp.AlterColumn):
            yield from self._of_altered_column(part)
        elif isinstance(part, exp.ModifyColumn):
            # MySQL forgets whatever the new definition leaves out.
            said = [each.text for each in self._of_column(part.this)]
            yield Note(Topic.DEFAULT, f"modify {' '.join(said)}", column=self._dialect.identifier(part.this.this))
        elif isinstance(part, exp.Schema | exp.AddConstraint | exp.Constraint | exp.Properties | exp.AlterSet):
            inner = part.expressions or [each for each in part.args.values() if isinstance(each, exp.Expr)]
            for each in inner:
                yield from self.notes(each, column)
        elif isinstance(part, exp.Drop) and part.kind in ("CONSTRAINT", "INDEX", "FOREIGN KEY", "CHECK"):
            yield Note(Topic.WAIVER, " ".join(self._words(part)))
        elif not (isinstance(part, _SAID_ELSEWHERE) or (isinstance(part, exp.Drop) and part.kind == "COLUMN")):
            yield from self._of_rule(part, column)

    def option(self, part: exp.Expr, column: str = WHOLE) -> Note:
        words = self._words(part)
        return Note(Topic.OPTION, " ".join([column, *words]).strip(), mentions=objects_in(words, self._dialect))

    def _of_column(self, column: exp.ColumnDef) -> Iterator[Note]:
        name = self._dialect.identifier(column.this)
        yield from self._of_type(column.kind, name)
        for constraint in column.constraints:
            if kind := constraint.args.get("kind") if isinstance(constraint, exp.ColumnConstraint) else constraint:
                yield from self.notes(kind, name)

    def _of_type(self, kind: exp.Expr | None, column: str) -> Iterator[Note]:
        if kind and any(each.this == exp.DType.USERDEFINED for each in kind.find_all(exp.DataType)):
            yield Note(Topic.USES, column=column, mentions=names_in(self._words(kind)))

    def _of_altered_column(self, action: exp.AlterColumn) -> Iterator[Note]:
        name, said = self._dialect.identifier(action.this), action.args
        yield from self._of_type(said.get("dtype"), name)
        if said.get("allow_null") is not None:
            yield Note(Topic.WAIVER if said["allow_null"] else Topic.CONSTRAINT, NOT_NULL, column=name)
        elif said.get("drop"):
            yield Note(Topic.DEFAULT, "drop default", column=name)
        for topic, word in ((Topic.DEFAULT, "default"), (Topic.REFILLING, "using"), (Topic.COLLATION, "collate")):
            if said.get(word) and not self._only_casts(said[word], action):
                yield self._note(topic, [word, *self._words(said[word])], name)

    def _only_casts(self, value: exp.Expr, action: exp.AlterColumn) -> bool:
        """`TYPE bigint USING n::bigint` says no more than the new type does."""
        is_cast = type(value) is exp.Cast and value.to == action.args.get("dtype")
        return is_cast and isinstance(value.this, exp.Column) and value.this.name == action.name

    def _of_rule(self, rule: exp.Expr, column: str) -> Iterator[Note]:
        words = self._words(rule)
        if isinstance(rule, exp.NotNullColumnConstraint):
            yield from () if rule.args.get("allow_null") else [Note(Topic.CONSTRAINT, NOT_NULL, column=column)]
        elif isinstance(rule, _FILLS + _COMPARES):
            if words != ["default", "null"]:
                yield self._note(Topic.DEFAULT if isinstance(rule, _FILLS) else Topic.COLLATION, words, column)
        elif isinstance(rule, exp.CheckColumnConstraint) and rule.this:
            yield from self._of_check(rule.this.unnest())
        elif isinstance(rule, exp.ForeignKey | exp.Reference):
            yield from self._of_reference(rule, column)
        elif isinstance(rule, _KEYS):
            yield from self._of_key(rule, column)
        elif not self._is_storage(rule, " ".join(words)):
            yield self.option(rule, column)

    def _of_check(self, condition: exp.Expr) -> Iterator[Note]:
        """Its columns are numbered, so that renaming one alters no constraint."""
        condition, names = exp.paren(condition), list[str]()
        for column in list(condition.find_all(exp.Column, bfs=False)):
            names += [name] if (name := self._dialect.identifier(column)) not in names else []
            column.replace(exp.column(f"column{names.index(name) + 1}"))
        for number, name in enumerate(names or [WHOLE], 1):
            words = ["value" if each == f"column{number}" else each for each in self._words(condition)]
            yield self._note(Topic.CONSTRAINT, ["check", *words], name)

    def _of_reference(self, rule: exp.Expr, column: str) -> Iterator[Note]:
        is_key = isinstance(rule, exp.ForeignKey)
        actions = [f"on {each} {rule.args[each]}".lower() for each in ("delete", "update") if rule.args.get(each)]
        words = [*self._words(rule.args.get("reference") or rule), *actions]
        for number, name in enumerate(map(self._dialect.identifier, rule.expressions) if is_key else [column], 1):
            yield self._note(Topic.CONSTRAINT, [*words, *[f"as part {number}"] * (number > 1)], name)

    def _of_key(self, rule: exp.Expr, column: str) -> Iterator[Note]:
        """That a key is lost shows in the table's grain. That it covers only the start of a text does not."""
        for prefix in rule.find_all(exp.ColumnPrefix):
            name = self._dialect.identifier(prefix.find(exp.Identifier) or prefix)
            yield Note(Topic.CONSTRAINT, f"{UNIQUE} in its first {prefix.text('expression')}", column=name)
        if not isinstance(rule, exp.UniqueColumnConstraint) and self._dialect.name != "clickhouse":
            names = [self._dialect.identifier(each.find(exp.Identifier) or each) for each in rule.expressions]
            yield from (Note(Topic.CONSTRAINT, NOT_NULL, column=name) for name in names or [column])

    def _is_storage(self, rule: exp.Expr, text: str) -> bool:
        if isinstance(rule, exp.PartitionedByProperty):
            return self._dialect.name not in _OVERWRITES_PARTITIONS
        return not text or bool(_ONLY_STORAGE.match(text.lstrip("'")))

    def _note(self, topic: Topic, words: list[str], column: str) -> Note:
        return Note(topic, " ".join(words), column=column, mentions=objects_in(words, self._dialect))

    def _words(self, part: exp.Expr) -> list[str]:
        return words_of(self._dialect.text(part), self._dialect)
