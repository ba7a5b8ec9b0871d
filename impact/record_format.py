"""Sealing and checking a Change Impact Record. It needs no database, so anyone can check one anywhere."""

import hashlib
import json
from typing import Any

import rfc8785

from accounts.errors import BadInput

FORMAT = "weir.change-impact-record"
FORMAT_VERSION = 1
Document = dict[str, Any]


class Altered(Exception):
    pass


def digest_of(document: Document) -> str:
    return hashlib.sha256(rfc8785.dumps({key: value for key, value in document.items() if key != "digest"})).hexdigest()


def seal(content: Document, sequence: int, previous_digest: str | None) -> tuple[str, str]:
    """The record's canonical JSON, and its digest."""
    chained = {"format": FORMAT, "format_version": FORMAT_VERSION, "sequence": sequence}
    document = {**content, **chained, "previous_digest": previous_digest}
    digest = digest_of(document)
    return rfc8785.dumps({**document, "digest": digest}).decode(), digest


def verified(text: str, name: str) -> Document:
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{name} is not JSON, or is cut short: {error}.") from None
    if not isinstance(document, dict) or (document.get("format") != FORMAT and "previous_digest" not in document):
        raise BadInput(f"{name} is not a Change Impact Record.")
    try:
        intact = digest_of(document) == document.get("digest")
    except rfc8785.CanonicalizationError:
        intact = False
    if not intact:
        raise Altered("its content does not match its digest")
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> Document:
    """With a key given twice, a person could read one value while the digest covers the other."""
    merged = dict(pairs)
    if len(merged) < len(pairs):
        raise Altered("it gives a key twice")
    return merged


def breaks_in_chain(documents: list[Document]) -> list[str]:
    digests = {each["sequence"]: each["digest"] for each in documents if isinstance(each.get("sequence"), int)}
    return [
        f"Record {number + 1} does not follow from record {number}."
        for each in documents
        for number, digest in digests.items()
        if each.get("sequence") == number + 1 and each.get("previous_digest") != digest
    ]
