"""The few statements for which the ORM is too slow, or runs out of parameters."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db import connection, models
from django.db.models.expressions import RawSQL

_encode = json.JSONEncoder(check_circular=False, separators=(",", ":")).encode


def among(ids: Iterable[int]) -> RawSQL:
    """For `__in`: any number of ids as a single parameter."""
    if connection.vendor == "postgresql":
        return RawSQL("SELECT unnest(%s::bigint[])", ["{" + ",".join(map(str, ids)) + "}"])
    return RawSQL("SELECT value FROM json_each(%s)", [json.dumps(list(ids))])


def insert(model: type[models.Model], rows: Sequence[Mapping[str, Any]], shared: Mapping[str, Any]) -> None:
    """Every row has the same keys, and `shared` holds the values that they have in common."""
    if not rows:
        return
    fields = {field.attname: field for field in model._meta.concrete_fields}
    common = [fields[name].get_db_prep_save(value, connection) for name, value in shared.items()]
    json_at = [at for at, name in enumerate(rows[0]) if isinstance(fields[name], models.JSONField)]

    def stored(row: Mapping[str, Any]) -> list[Any]:
        cells = [*row.values(), *common]
        for at in json_at:
            cells[at] = None if cells[at] is None else _encode(cells[at])
        return cells

    values = map(stored, rows)
    names = [connection.ops.quote_name(name) for name in (*rows[0], *shared)]
    target = f"{model._meta.db_table} ({', '.join(names)})"
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            with cursor.cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in values:
                    copy.write_row(row)
        else:
            cursor.cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(names))})", values)


def refresh_statistics(tables: Iterable[type[models.Model]]) -> None:
    """Without statistics the planner can pick an index that makes a walk hundreds of times slower."""
    with connection.cursor() as cursor:
        for model in tables:
            cursor.execute(f"ANALYZE {model._meta.db_table}")
