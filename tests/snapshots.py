"""Saves the rows that a slow set-up writes, so that later tests insert them and do not run it again."""

from copy import deepcopy

from django.apps import apps
from django.db import connection, transaction


class Snapshots:
    def __init__(self):
        self._saved = {}

    def load(self, set_up):
        """Leave the database as `set_up()` does, and return what that returns. It may change only the database."""
        if _tables_with_rows():
            # Saved ids could collide with these rows, and the set-up may depend on them.
            return set_up()
        if set_up in self._saved:
            rows_by_statement, result = self._saved[set_up]
            # Foreign keys are checked at the end of a transaction, so the order of tables does not matter.
            with transaction.atomic(), connection.cursor() as cursor:
                for statement, rows in rows_by_statement.items():
                    cursor.executemany(statement, rows)
        else:
            result = set_up()
            self._saved[set_up] = dict(map(_insert_and_rows, _tables_with_rows())), result
        return deepcopy(result)


def _tables_with_rows():
    """Return Weir's tables that are not empty. Django's own are left out, as migrations fill those."""
    models = apps.get_models(include_auto_created=True)
    tables = [model._meta.db_table for model in models if not model._meta.app_config.name.startswith("django.")]
    with connection.cursor() as cursor:
        cursor.execute("SELECT " + ", ".join(f'EXISTS (SELECT 1 FROM "{table}")' for table in tables))
        return [table for table, has_rows in zip(tables, cursor.fetchone(), strict=True) if has_rows]


def _insert_and_rows(table):
    """Return an INSERT statement for the table, and its rows as that statement's parameters."""
    with connection.cursor() as cursor:
        cursor.execute(f'SELECT * FROM "{table}"')
        placeholders = ", ".join(["%s"] * len(cursor.description))
        return f'INSERT INTO "{table}" VALUES ({placeholders})', cursor.fetchall()
