"""Keys and passwords in SQL text."""

import re

_SECRET = re.compile(r"""((?:credentials?|key|key_id|secret|token|password)['"]?\s*=?\s*)'[^']*'""", re.I)


def without_secrets(sql: str) -> str:
    return _SECRET.sub(r"\1'…'", sql)
