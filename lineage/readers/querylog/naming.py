"""A table's name in a logged query, completed by the database and schema that its session was in."""

from lineage.sql.outline import Parts

_NO_SCHEMAS = ("mysql", "clickhouse", "hive", "oracle", "sqlite", "teradata", "doris", "starrocks")
_CATALOGS = ("information_schema", "pg_catalog", "account_usage", "organization_usage", "sys", "performance_schema")


def in_full(parts: Parts, database: str, schema: str, dialect: str) -> Parts:
    if dialect in _NO_SCHEMAS:
        database, schema = "", schema or database
    prefix = {1: (database, schema) if schema else (), 2: (database,)}.get(len(parts), ())
    return parts if "/" in parts[0] else (*filter(None, prefix), *parts)


def is_data(parts: Parts) -> bool:
    """Not the database's own catalog, a variable, or a file whose address was a literal."""
    names = [part.lower() for part in parts]
    is_own = any(name in _CATALOGS for name in names[:-1]) or names[-1].startswith("pg_")
    return not is_own and names[-1] not in ("./", "./?", "?", "*") and bool(names[0])
