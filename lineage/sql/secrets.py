"""Keys and passwords in SQL text."""

import hashlib
import re

_SECRET = re.compile(r"""((?:credentials?|key|key_id|secret|token|password)['"]?\s*=?\s*)'[^']*'""", re.I)
# What stands before the end of a column's name in `where order_key = 'a'`.
_CONDITION = re.compile(r"""\b(?:where|and|or|on|when)[\s(]+[\w."`]*$""", re.I)
_BEFORE_A_SECRET = re.compile(
    r"^\s*(?:\\c|[\\:!]connect)\b|^\s*(?:[\\:!]\w+|define)\s+\w*(?:pass|pw|secret|token|key)\w*", re.I
)


def command_without_secrets(line: str) -> str:
    """A client's command needs no quotes, so all that follows the telling word goes."""
    found = _BEFORE_A_SECRET.search(line)
    return f"{found[0]} … {mark(line.strip())}" if found else line


def mark(text: str) -> str:
    """It shows that a hidden part was edited, and is too short to confirm a guessed password."""
    return f"[{hashlib.sha256(text.encode()).hexdigest()[:4]}]"


def without_secrets(sql: str) -> str:
    return _SECRET.sub(r"\1'…'", sql)


def with_secrets_marked(sql: str) -> str:
    """Return the SQL with a mark in place of each secret, so that it still parses and an edit still shows."""

    def marked(found: re.Match[str]) -> str:
        is_a_condition = _CONDITION.search(sql, max(found.start() - 100, 0), found.start())
        is_a_column = is_a_condition or sql.endswith("unique_", 0, found.start())
        return found[0] if is_a_column or "'…" in found[0] else f"{found[1]}'…{mark(found[0])}'"

    return _SECRET.sub(marked, sql)
