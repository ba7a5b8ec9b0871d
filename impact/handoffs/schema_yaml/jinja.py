"""dbt renders YAML and SQL through Jinja. This keeps text from being run as a template."""

import re

_OPENING = re.compile(r"\{(?=[{%#])")
_BRACE = "{{ '{' }}"
_TAG = re.compile(r"(\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\})", re.S)
_LOOK_UP = re.compile(r"""\{\{\s*(doc|var|env_var)\(\s*(['"])[\w.-]+\2(\s*,\s*(['"])[\w .-]*\4)?\s*\)\s*\}\}""")


def as_text(text: str) -> str:
    """A `raw` block would not do: the text could end it, and dbt 1.11 expects no blocks in a description."""
    return _OPENING.sub(_BRACE, text)


def as_typed(text: str, before: str) -> str:
    """What a person types is text too, except for dbt's look-ups and the tags that the value had before."""
    meant = {_BRACE, *_TAG.findall(before)}
    return "".join(part if part in meant or _LOOK_UP.fullmatch(part) else as_text(part) for part in _TAG.split(text))


def shown(text: str) -> str:
    """The reverse of `as_text`."""
    return text.replace(_BRACE, "{")


def is_template(text: str) -> bool:
    return bool(_OPENING.search(text.replace(_BRACE, "")))
