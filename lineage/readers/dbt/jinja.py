"""What a node's Jinja shows that its compiled SQL does not: its macros, and its `is_incremental()` branches."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from lineage.readers.dbt.artifacts import Artifacts, Node, config

_TAG = re.compile(r"\{%[-+]?\s*(\w+)(.*?)[-+]?%\}", re.S)
_REMARK = re.compile(r"\{#.*?#\}", re.S)
_EXPRESSION = re.compile(r"\{\{.*?\}\}", re.S)
_RELATION = re.compile(r"\{\{-?\s*(?:this|(?:ref|source)\([^()]*\))\s*-?\}\}")
_ASSIGNMENT = re.compile(r"\{%[-+]?\s*set\s+\w+\s*[-+]?%\}.*?endset|\{%[-+]?\s*(?:set|do)\b.*?%\}", re.S)
_STRING_OR_COMMENT = re.compile(r"('(?:[^']|'')*')|--[^\n]*|/\*.*?\*/", re.S)
_WORD = re.compile(r"'(?:[^']|'')*'|\w+|\S")
_ANY_TEXT, _ANY_TABLE = "\x00", "\x01"
_PART = r'(?:"[^"]*"|`[^`]*`|\[[^\]]*\]|\w+)'
_HOLES = {_ANY_TEXT: ".*?", _ANY_TABLE: rf"{_PART}(?:\.{_PART})*"}
_NEIGHBOURS = 2


class Block(NamedTuple):
    condition: str
    later: str
    """What is rendered once the table exists."""
    first: str
    before: str
    """The template up to the block."""
    after: str

    def find(self, branch: str, sql: str, start: int) -> tuple[int, int] | None:
        """Where the branch stands, between the words that surround the block."""
        before, after = (_tokens(_with_holes(text)) for text in (self.before, self.after))
        lead, tail = _literal(before[::-1])[::-1], _literal(after)
        ending = _pattern(tail) if after else r"\Z"
        pattern = rf"{_pattern(lead)}\s*({_pattern(_tokens(_with_holes(branch)))})(?=\s*{ending})"
        found = re.compile(pattern, re.S).search(_uncommented(sql), start)
        return found.span(1) if found and sql[slice(*found.span(1))].strip() else None

    def shows(self, branch: str, sql: str, start: int) -> bool:
        """Also among other words than the template has, as another version of it may."""
        alone = self._replace(before="", after=_ANY_TEXT)
        return bool(self.find(branch, sql, start) or (_words(branch) and alone.find(branch, sql, start)))


def blocks(node: Node) -> list[Block]:
    code = node.get("raw_code") or ""
    return list(_blocks(_REMARK.sub("", code))) if "is_incremental" in code else []


def _blocks(code: str) -> Iterator[Block]:
    opening, otherwise, depth = None, None, 0
    for tag in _TAG.finditer(code):
        if opening is None:
            if tag[1] == "if" and "is_incremental" in tag[2]:
                opening, otherwise, depth = tag, None, 1
            continue
        depth += {"if": 1, "for": 1, "endif": -1, "endfor": -1}.get(tag[1], 0)
        if depth == 1 and tag[1] in ("else", "elif"):
            otherwise = otherwise or tag
        elif depth == 0:
            later = code[opening.end() : (otherwise or tag).start()]
            rest = otherwise and (otherwise.end() if otherwise[1] == "else" else otherwise.start())
            first = code[rest : tag.start()] if rest else ""
            if re.search(r"\bnot\s+is_incremental", opening[2]):
                later, first = first, later
            yield Block(opening[2], later, first, code[: opening.start()], code[tag.end() :])
            opening = None


def is_first_build(node: Node) -> bool:
    sql = node.get("compiled_code") or ""
    return not any(
        block.find(block.later, sql, 0) if _words(block.later) else not block.find(block.first, sql, 0)
        for block in blocks(node)
    )


def built_like(node: Node, other: str) -> str:
    """Its SQL with the branches that another build of the same blocks took. Nothing else is touched."""
    sql: str = node["compiled_code"]
    mine = theirs = 0
    for block in blocks(node):
        for own, taken in ((block.later, block.first), (block.first, block.later)):
            here, there = block.find(own, sql, mine), block.find(taken, other, theirs)
            if block.shows(taken, sql, mine) and block.shows(taken, other, theirs):
                continue
            if block.shows(own, sql, mine) and block.shows(own, other, theirs):
                continue
            if there and not _words(own):
                here = _gap(sql, mine, other, there)
            elif here and not _words(taken):
                there = (theirs, theirs)
            if here and there:
                text = f"\n{other[slice(*there)]}\n"
                sql, mine, theirs = sql[: here[0]] + text + sql[here[1] :], here[0] + len(text), there[1]
                break
    return sql


def _gap(sql: str, start: int, other: str, span: tuple[int, int]) -> tuple[int, int] | None:
    """Where the SQL lacks what the other has in that span: the one place that the words around it fit best."""
    words = list(_WORD.finditer(_uncommented(sql)))
    own, plain = [word[0] for word in words], _uncommented(other)
    before, after = _WORD.findall(plain[: span[0]])[:-21:-1], [*_WORD.findall(plain[span[1] :]), ""][:20]
    own.append("")
    fits = {
        word.end(): _shared(own[max(at - 19, 0) : at + 1][::-1], before) + _shared(own[at + 1 : at + 21], after)
        for at, word in enumerate(words)
        if word.end() >= start
    }
    most = max(fits.values(), default=0)
    best = [place for place, fit in fits.items() if fit == most]
    return (best[0], best[0]) if most and len(best) == 1 else None


def _shared(first: list[str], second: list[str]) -> int:
    pairs = list(zip(first, second, strict=False))
    return next((at for at, (one, other) in enumerate(pairs) if one != other), len(pairs))


def branches(node: Node, artifacts: Artifacts) -> dict[str, str]:
    """A digest of what is written for later builds only, and one of what is for the first."""
    found, its_blocks = {}, blocks(node)
    for name in ("later", "first"):
        texts = [(each.condition, text) for each in its_blocks if _words(text := getattr(each, name))]
        if texts:
            is_computed = any(_ANY_TEXT in _with_holes(text) for _, text in texts)
            inputs = [*_ASSIGNMENT.findall(node["raw_code"]), *artifacts.macros_of(node)] if is_computed else []
            found[name] = _digest([_words(text) for pair in texts for text in pair], [each.split() for each in inputs])
    if in_macros := _branching_macros(node, artifacts):
        found["macros"] = _digest([each.split() for each in in_macros])
    return found


def not_compiled(node: Node, artifacts: Artifacts) -> list[str]:
    """The Jinja behind the `is_incremental()` branches that this build may not have taken."""
    own = [each.later for each in blocks(node) if _ANY_TEXT in _with_holes(each.later)]
    own = [*own, *_ASSIGNMENT.findall(node["raw_code"])] if own and is_first_build(node) else []
    return [*own, *(each for each in _branching_macros(node, artifacts) if "is_incremental" in each)]


def _branching_macros(node: Node, artifacts: Artifacts) -> list[str]:
    """All that an incremental model calls, if one of them has a branch of its own that a build may not take."""
    macros = artifacts.macros_of(node) if config(node).get("materialized") == "incremental" else []
    return macros if any("is_incremental" in each for each in macros) else []


def written(node: Node, artifacts: Artifacts) -> str:
    """A digest of its file and of the macros that it calls."""
    code = node.get("raw_code")
    return _digest([each.split() for each in (code, *artifacts.macros_of(node))]) if code else ""


def _with_holes(template: str) -> str:
    if tags := list(_TAG.finditer(template)):
        template = template[: tags[0].start()] + _ANY_TEXT + template[tags[-1].end() :]
    return _EXPRESSION.sub(_ANY_TEXT, _RELATION.sub(_ANY_TABLE, template))


def _uncommented(sql: str) -> str:
    """Every other character keeps its position."""
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or " " * len(found[0]), sql)


def _words(sql: str) -> list[str]:
    return _WORD.findall(_uncommented(sql))


def _tokens(sql: str) -> list[str]:
    """Strings are cut up too, as Jinja may stand inside one."""
    return re.findall(r"\w+|\S", _uncommented(sql))


def _literal(tokens: list[str]) -> list[str]:
    near = tokens[:_NEIGHBOURS]
    return near[: next((at for at, token in enumerate(near) if token in _HOLES), None)]


def _pattern(tokens: list[str]) -> str:
    return r"\s*+".join(_HOLES.get(token) or re.escape(token) for token in tokens)


def _digest(*parts: Any) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
