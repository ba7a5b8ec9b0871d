"""An asset whose columns stay in their stored text until someone asks for them. A walk seldom does."""

import json
from dataclasses import fields
from functools import cached_property

from lineage.batch import Asset, Column, remade


class PackedAsset(Asset):
    """It equals the plain asset that says the same."""

    _packed: str

    def pack(self, columns: str) -> "PackedAsset":
        """In place of the columns that it was made with."""
        vars(self)["_packed"] = columns
        del vars(self)["columns"]
        return self

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return remade(Column, json.loads(self._packed))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Asset):
            return NotImplemented
        return all(getattr(self, each.name) == getattr(other, each.name) for each in fields(Asset))

    __hash__ = Asset.__hash__
