"""A base and a head as their reader gives them."""

from typing import NamedTuple

from impact.diff.comparing import Hints
from lineage.batch import Batch


class Readings(NamedTuple):
    base: Batch
    head: Batch
    hints: Hints
