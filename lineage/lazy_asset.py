"""An asset whose columns are worked out when someone first asks for them. A walk seldom does."""

from collections.abc import Callable
from dataclasses import fields
from functools import cached_property
from typing import Self

from lineage.batch import Asset, Column


class LazyAsset(Asset):
    """It equals the plain asset that says the same."""

    _find_columns: Callable[[], tuple[Column, ...]]

    def with_columns_from(self, find: Callable[[], tuple[Column, ...]]) -> Self:
        """For one that was just made, in place of the columns that it was made with."""
        vars(self)["_find_columns"] = find
        del vars(self)["columns"]
        return self

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return self._find_columns()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Asset):
            return NotImplemented
        return all(getattr(self, each.name) == getattr(other, each.name) for each in fields(Asset))

    __hash__ = Asset.__hash__
