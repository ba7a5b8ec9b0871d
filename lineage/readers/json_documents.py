"""The documents in a file that holds one, an array of them, or any number of either in a row, as JSON Lines does."""

import json
import re
from collections.abc import Iterator
from typing import Any

from accounts.errors import BadInput
from lineage.readers.files import InputFile

_START = re.compile(r"\S")


def documents_in(file: InputFile, noun: str) -> Iterator[tuple[str, Any]]:
    """Each with its place, for messages."""
    text, decoder = file.text, json.JSONDecoder(parse_constant=lambda name: None)
    at, counted, line = 0, 0, 1
    while found := _START.search(text, at):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        try:
            value, at = decoder.raw_decode(text, found.start())
        except (ValueError, RecursionError) as error:
            raise BadInput(f"{file.name} is not JSON, or is cut short: {error}.") from None
        if isinstance(value, list):
            yield from ((f"{file.name}, {noun} {position}", each) for position, each in enumerate(value, 1))
        else:
            yield f"{file.name}, line {line}", value
