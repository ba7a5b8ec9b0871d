"""A table's name in a logged query, completed by the database and schema that its session was in."""

from lineage.readers.querylog.entries import Entry
from lineage.sql.dialects import Dialect
from lineage.sql.outline import Parts

_NO_SCHEMAS = ("mysql", "clickhouse", "hive", "oracle", "sqlite", "teradata", "doris", "starrocks")
_CATALOGS = ("information_schema", "pg_catalog", "account_usage", "organization_usage", "sys", "performance_schema")


def session_place(entry: Entry, dialect: Dialect) -> tuple[str, str]:
    """A log spells its database and schema as they are stored, unless someone has changed the case of all of it."""

    def folded(name: str) -> str:
        return name if dialect.name == "bigquery" else dialect.fold(name, name not in (name.lower(), name.upper()))

    return folded(entry.database), folded(entry.schema)


def in_full(parts: Parts, database: str, schema: str, dialect: str) -> Parts:
    if dialect in _NO_SCHEMAS:
        database, schema = "", schema or database
    prefix = {1: (database, schema) if schema else (), 2: (database,)}.get(len(parts), ())
    return parts if "/" in parts[0] else (*filter(None, prefix), *parts)


def is_data(written: Parts, dialect: str) -> bool:
    """Not the database's own catalog, a variable, or a file whose address was a literal."""
    *qualifiers, name = (part.lower() for part in written)
    is_postgres_own = dialect in ("postgres", "redshift") and not qualifiers and name.startswith("pg_")
    is_own = is_postgres_own or any(each in _CATALOGS for each in qualifiers)
    return not is_own and name not in ("/", "./", "./?", "?", "*") and bool(written[0])
