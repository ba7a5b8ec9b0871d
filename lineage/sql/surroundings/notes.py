"""One thing that a script says of a table, a routine or a named object. Plain values, as outlines are."""

import hashlib
from enum import StrEnum, auto
from typing import NamedTuple

from lineage.sql.outline import Reference
from lineage.sql.secrets import mark, without_secrets

ATTRIBUTE = "surroundings"
"""Of an asset: for each topic, the texts of each column, and under WHOLE those of the asset itself."""
WHOLE = ""
NOT_NULL, UNIQUE = "not null", "unique"
THEN = " → "
"""Between the writes of one run."""
OF = " of "
"""Between a write and the source table that it is made to."""
EMPTY, RECREATE, REFRESH, INSERT = "empty", "recreate", "refresh", "insert"
TOP_UP = "top-up"
"""An INSERT whose outcome depends on the rows that are there."""
ALTER, REFILL, REACTION = "alter", "refill", "reaction"
"""Steps of a run: DDL that bears on later writes or rewrites a column, and a trigger or key that comes or goes."""
INDIRECT = "indirect-"
"""Before the verb of a write that another one sets off."""
INHERITS, PARTITION_OF, ATTACHES = "inherits", "partition of", "attach partition"
_LONGEST = 1000


class Topic(StrEnum):
    DEFAULT = auto()
    COLLATION = auto()
    CODES = auto()
    """The labels of a column's enum type."""
    REFILLING = auto()
    """DDL that takes a column's values from under its name."""
    CONSTRAINT = auto()
    WAIVER = auto()
    """A statement that takes a constraint away."""
    OPTION = auto()
    TRIGGER = auto()
    USES = auto()
    """The functions, types and other objects that its DDL names."""
    LOADING = auto()
    SERIES = auto()
    """Its loading across a folder's numbered files."""
    SHAPE = auto()
    """A fingerprint of the columns that DDL gives or takes, which a query's own may hide."""
    ROUTINE = auto()
    """The file defines it. Another with the same text takes its place."""
    OBJECT = auto()
    CALL = auto()
    EMPTYING = auto()
    """The events of a write that empties it: DELETE and TRUNCATE set off different things."""
    REFERRING = auto()
    """A foreign key in words that were not parsed."""
    ALTERING = auto()
    """DDL as a step of its run. A trigger's is about the tables that the mentioned trigger writes."""
    FIRING = auto()
    """The trigger `name` awaits this event on `table`, and tests the mentioned columns."""
    ROW = auto()
    """The trigger function `name` reads the mentioned columns of its row. With a text, it may alter or skip that."""
    KINSHIP = auto()
    """The step's target shares rows with `table`."""
    TESTING = auto()
    """The step decides whether `table` is written, or the mentioned routines run. With a text, only by its rows."""


class Note(NamedTuple):
    topic: Topic
    text: str = ""
    step: int | None = None
    """It is about that step's target."""
    table: Reference | None = None
    column: str = WHOLE
    name: str = ""
    """The object that it defines, or the routine in which it loads or calls."""
    mentions: tuple[str, ...] = ()
    """Names that may be the project's objects. Of a write, its events."""


def shortened(text: str) -> str:
    """Everyone signed in can read it. The hash keeps an edit in the hidden part visible."""
    if (plain := without_secrets(text)) != text:
        plain += f" {mark(text)}"
    return plain if len(plain) <= _LONGEST else f"{plain[:_LONGEST]}… [{fingerprint(plain)}]"


def fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
