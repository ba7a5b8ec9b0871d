"""The expressions that edges keep, read back as SQL."""

from sqlglot import exp
from sqlglot.errors import SqlglotError

from lineage.sql.dialects import Dialect


def parsed(text: str, dialect: Dialect) -> exp.Expr | None:
    """None for one that is shortened, spans several steps, or reads more than its own table."""
    if "→" in text or text.endswith("…"):
        return None
    try:
        found = dialect.grammar.parse_into(exp.Condition, text)
    except (SqlglotError, RecursionError):
        return None
    node = found[0] if len(found) == 1 else None
    return node if node and not node.find(exp.Query, exp.Placeholder, exp.Window) else None
