"""What differs between databases: how names fold, and what each refuses."""

from dataclasses import dataclass
from functools import cache

from sqlglot import exp
from sqlglot.dialects import DIALECT_MODULE_NAMES
from sqlglot.dialects.dialect import Dialect as Grammar
from sqlglot.dialects.dialect import NormalizationStrategy
from sqlglot.errors import ErrorLevel

from accounts.errors import BadInput

NAMES = sorted({"ansi", *DIALECT_MODULE_NAMES})
_SPELLINGS = {
    "postgresql": "postgres",
    "alloydb": "postgres",
    "greenplum": "postgres",
    "timescaledb": "postgres",
    "mssql": "tsql",
    "sqlserver": "tsql",
    "synapse": "tsql",
    "t-sql": "tsql",
    "mariadb": "mysql",
    "glue": "spark",
    "sparksql": "spark",
}
_POSTGRES_LIKE = {"postgres", "materialize", "risingwave"}
_TRINO_LIKE = {"trino", "presto", "athena"}


@dataclass(frozen=True)
class Dialect:
    name: str
    grammar: Grammar
    folding: NormalizationStrategy
    reuses_aliases: bool
    """A SELECT alias can be used in later columns and in WHERE."""
    skips_unused_ctes: bool
    recursion_needs_keyword: bool
    strict_functions: bool
    """Text is not cast to a number for SUM, nor a number to text for UPPER."""
    strict_comparisons: bool
    allows_short_inserts: bool
    allows_short_alias_lists: bool
    allows_duplicate_columns: bool

    def fold(self, name: str, quoted: bool = False) -> str:
        match self.folding:
            case NormalizationStrategy.CASE_SENSITIVE:
                return name
            case NormalizationStrategy.UPPERCASE:
                return name if quoted else name.upper()
            case NormalizationStrategy.LOWERCASE:
                return name if quoted else name.lower()
        return name.lower()

    def identifier(self, node: exp.Expr) -> str:
        if isinstance(node, exp.Column):
            node = node.this
        return self.fold(node.name, bool(node.args.get("quoted")))

    def table_parts(self, table: exp.Table) -> tuple[str, ...]:
        return tuple(self.identifier(part) for part in table.parts)

    def text(self, node: exp.Expr) -> str:
        return node.sql(self.grammar, comments=False, unsupported_level=ErrorLevel.IGNORE)


@cache
def find_dialect(spelling: str) -> Dialect:
    name = spelling.strip().lower()
    name = _SPELLINGS.get(name, name)
    if name not in NAMES:
        raise BadInput(f"Unknown SQL dialect '{spelling}'. Use one of: {', '.join(NAMES)}.")
    grammar = Grammar.get_or_raise("" if name == "ansi" else name)
    # MySQL and its relatives compare column names in any letter case, whatever they do with tables.
    caseless = name in ("mysql", "doris", "starrocks", "singlestore")
    return Dialect(
        name=name,
        grammar=grammar,
        folding=NormalizationStrategy.CASE_INSENSITIVE if caseless else grammar.normalization_strategy,
        reuses_aliases=name in ("snowflake", "duckdb", "redshift", "clickhouse", "databricks", "spark", "teradata"),
        skips_unused_ctes=name == "duckdb",
        recursion_needs_keyword=name not in ("tsql", "fabric", "oracle", "snowflake", "sqlite"),
        strict_functions=name in {"duckdb", "bigquery", *_POSTGRES_LIKE, *_TRINO_LIKE},
        strict_comparisons=name in {"bigquery", *_POSTGRES_LIKE, *_TRINO_LIKE},
        allows_short_inserts=name in _POSTGRES_LIKE,
        allows_short_alias_lists=name in {"duckdb", *_POSTGRES_LIKE},
        allows_duplicate_columns=name in ("duckdb", "sqlite"),
    )
