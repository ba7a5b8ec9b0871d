"""Tells whether a function masks or hashes, and in which way."""

import re
from functools import cache

from sqlglot import exp

from lineage.sql.dialects import Dialect
from lineage.sql.protection import Hashing, Masking
from lineage.vocabulary import Transformation

_FILLER = re.compile(r"[\s@.-]*([*•][*•\s@.-]*|[xX#]{3}[xX#\s@.-]*|\W?(?:REDACTED|MASKED|HIDDEN)\W?)", re.I)
_JOINS_TEXT = (exp.DPipe, exp.Concat, exp.ConcatWs, exp.Add)
_FILLS = (*_JOINS_TEXT, exp.RegexpReplace, exp.Replace, exp.Pad, exp.Overlay, exp.Stuff, exp.Translate, exp.Repeat)
# By a function's name, the first that matches.
_BY_NAME = [
    (re.compile(pattern), step, kind)
    for pattern, step, kind in (
        (r"hmac", Transformation.HASHES, Hashing.KEYED),
        (r"^crypt$", Transformation.HASHES, Hashing.SALTED),
        (r"md5|sha_?1|^sha$|^sha(digest)$", Transformation.HASHES, Hashing.WEAK),
        (r"sha_?[235]|blake|keccak", Transformation.HASHES, Hashing.CRYPTOGRAPHIC),
        (r"^(hashbytes|standard_?hash|digest)$", Transformation.HASHES, Hashing.UNSPECIFIED),
        (r"(?<!geo)hash(?!tag)|fingerprint|crc32|checksum", Transformation.HASHES, Hashing.CHECKSUM),
        (r"decrypt|unmask|detokeni[sz]e|(bit|net|host)_?mask", None, ""),
        (r"encrypt", Transformation.MASKS, Masking.REVERSIBLE),
        (r"tokeni[sz]e_|_tokeni[sz]e", Transformation.MASKS, Masking.TOKENISED),
        (r"mask_(show|first|last)", Transformation.MASKS, Masking.PARTIAL),
        (r"^mask$|redact", Transformation.MASKS, Masking.REDACTED),
        (r"mask", Transformation.MASKS, Masking.UNSPECIFIED),
    )
]
_MANY_CHARACTERS = 10
_ASKS_WHO_READS = re.compile(r"current_?(role|user)|session_?user|is_\w*(member|role)|user_name", re.I)


def of_function(node: exp.Expr, dialect: Dialect) -> tuple[Transformation, str] | None:
    if isinstance(node, _FILLS) and _has_filler(node):
        replaces_all = isinstance(node, exp.Repeat | exp.Translate) or (
            isinstance(node, exp.RegexpReplace) and node.expression.name in (".", ".*", ".+")
        )
        return Transformation.MASKS, Masking.REDACTED if replaces_all else Masking.PARTIAL
    if not isinstance(node, exp.Func):
        return None
    name = node.name.lower() if isinstance(node, exp.Anonymous) else node.key
    for own, step, kind in dialect.own_functions:
        if name in (own, own.replace("_", "")):
            return step, kind
    found = _by_name(name)
    return (found[0], _hash_kind(node, found[1])) if found and found[0] == Transformation.HASHES else found


def leaves_whole(node: exp.Expr) -> bool:
    """Filler that is only put beside a value, or in place of some of its characters, hides none of it by itself."""
    swaps_few = isinstance(node, exp.Translate) and len(node.args["from_"].name) < _MANY_CHARACTERS
    return (
        swaps_few
        or isinstance(node, (*_JOINS_TEXT, exp.Pad))
        or (isinstance(node, exp.Replace) and node.expression.is_string)
    )


def of_branches(conditions: list[exp.Expr]) -> str:
    """A CASE with a filler branch masks at presentation if it asks who is reading."""
    asks = any(_ASKS_WHO_READS.search(each.sql()) for each in conditions)
    return Masking.AT_PRESENTATION if asks else Masking.REDACTED


def is_filler(node: exp.Expr) -> bool:
    if isinstance(node, exp.Repeat):
        return is_filler(node.this) or node.this.name in ("x", "X", "#")
    return node.is_string and _FILLER.fullmatch(node.name) is not None


@cache
def _by_name(name: str) -> tuple[Transformation, str] | None:
    step, kind = next(((step, kind) for pattern, step, kind in _BY_NAME if pattern.search(name)), (None, ""))
    return (step, kind) if step else None


def _hash_kind(node: exp.Expr, kind: str) -> str:
    if kind == Hashing.UNSPECIFIED:
        named = (_by_name(each.name.lower()) for each in node.iter_expressions() if each.is_string)
        kind = next((found[1] for found in named if found), kind)
    words = (each.name.lower() for each in node.find_all(exp.Column, exp.Parameter, exp.Placeholder, exp.Literal))
    return (
        Hashing.SALTED
        if kind != Hashing.KEYED and any(re.search("salt|pepper|secret", word) for word in words)
        else kind
    )


def _has_filler(node: exp.Expr) -> bool:
    if isinstance(node, exp.RegexpReplace | exp.Replace):
        filler = node.args.get("replacement")
        return filler is not None and (is_filler(filler) or bool(re.search(r"\*{2}|^[xX]$", filler.name)))
    if isinstance(node, exp.Repeat):
        return is_filler(node)
    while isinstance(node, exp.DPipe | exp.Add):
        if is_filler(node.expression) and _is_a_run(node.expression):
            return True
        node = node.this
    operands = list(node.iter_expressions()) if isinstance(node, _FILLS) else [node]
    return any(
        is_filler(each) and (_is_a_run(each) or not isinstance(node, (*_JOINS_TEXT, exp.Literal))) for each in operands
    )


def _is_a_run(filler: exp.Expr) -> bool:
    """A single star between two texts is a separator or a footnote, not a mask."""
    return isinstance(filler, exp.Repeat) or len(filler.name.strip()) > 1
