"""Triggers that keep a table append-only, whoever connects to the database."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model

from accounts.models import AppendOnly

_SQLITE_EVENTS = ("update", "delete", "insert")


def protect(connection: BaseDatabaseWrapper, model: type[Model]) -> None:
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(
                "CREATE OR REPLACE FUNCTION weir_append_only() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
                "RAISE integrity_constraint_violation USING MESSAGE = TG_TABLE_NAME || ' is append-only'; END $$"
            )
            cursor.execute(
                f"CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} "
                "FOR EACH STATEMENT EXECUTE FUNCTION weir_append_only()"
            )
            return
        # INSERT OR REPLACE deletes the row in its way without firing the trigger on deletes.
        clash = " OR ".join(f'"{each.column}" = NEW."{each.column}"' for each in model._meta.fields if each.unique)
        for event in _SQLITE_EVENTS:
            when = f"WHEN EXISTS (SELECT 1 FROM {table} WHERE {clash})" if event == "insert" else ""
            cursor.execute(
                f"CREATE TRIGGER IF NOT EXISTS {table}_{event} BEFORE {event} ON {table} {when} "
                f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
            )


def release(connection: BaseDatabaseWrapper, model: type[Model]) -> None:
    table = model._meta.db_table
    is_postgres = connection.vendor == "postgresql"
    with connection.cursor() as cursor:
        for name in [f"append_only ON {table}"] if is_postgres else [f"{table}_{each}" for each in _SQLITE_EVENTS]:
            cursor.execute(f"DROP TRIGGER IF EXISTS {name}")


def protected_models(connection: BaseDatabaseWrapper) -> Iterator[type[Model]]:
    tables = connection.introspection.table_names()
    return (each for each in apps.get_models() if issubclass(each, AppendOnly) and each._meta.db_table in tables)


def restore(using: str, **signal: Any) -> None:
    """After each migration: SQLite alters a table by building a new one, which has none of the old one's triggers."""
    for model in protected_models(connections[using]):
        protect(connections[using], model)
