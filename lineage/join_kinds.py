"""What a join does with rows that find no match, told from the words before its JOIN."""

from lineage.batch import Clause


def outer_side(join: Clause) -> str:
    """LEFT, RIGHT, FULL or a bare OUTER; empty if it is no outer join."""
    return next((word for word in _words(join) if word in ("LEFT", "RIGHT", "FULL", "OUTER")), "")


def filter_kind(join: Clause) -> str:
    """SEMI or ANTI, for a join that is there to choose rows; otherwise empty."""
    return next((word for word in _words(join) if word in ("SEMI", "ANTI")), "")


def _words(join: Clause) -> list[str]:
    return join.text.upper().partition("JOIN")[0].split()
