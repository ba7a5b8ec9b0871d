"""Finding the assets and columns that a person names as the ends of an edge."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from accounts.errors import BadInput
from curation.edges.claims import Line, checked_text
from lineage import names
from lineage.batch import Asset
from lineage.names import Directory, Found, listing
from lineage.vocabulary import LONGEST_NAME

_FILE_TYPES = (
    *("csv", "tsv", "txt", "json", "xml", "parquet", "pdf", "docx", "pptx"),
    *("xls", "xlsx", "xlsm", "xlsb", "ods", "gsheet", "numbers", "accdb", "mdb", "pbix", "twb", "twbx", "qvf"),
)
_NEARLY = 0.84


class Missing(BadInput):
    """No asset has the name, so a new one could."""


def is_file_name(name: str) -> bool:
    return "." in name and names.leaf_of(name) in _FILE_TYPES


def find_end(text: str, directory: Directory) -> Found:
    """As `names.find`, but an asset whose columns are not all known may have any other."""
    if not (text := checked_text(text, "name", 2 * LONGEST_NAME)):
        raise BadInput("Name both a source and a target.")
    # A report called orders.csv would lose to a column of the table orders.
    called = [each for each in directory.called(names.leaf_of(text)) if each.key.name.lower() == text.lower()]
    if is_file_name(text) and len(called) == 1:
        return Found(called[0])
    try:
        found = names.find(text, directory)
    except BadInput as error:
        if str(error).startswith("No asset"):
            raise Missing(str(error)) from None
        try:
            found = names.find(text, directory, new_column=True)
        except BadInput:
            raise error from None
        if found.asset.complete and not _is_of_a_file(found):
            raise
    if _is_of_a_file(found):
        raise Missing(f"No asset is called '{text}'.")
    return found


def _is_of_a_file(found: Found) -> bool:
    """`orders.xlsx` is a file, and not a column of `orders`."""
    is_listed = any(column.name == found.column for column in found.asset.columns)
    return not is_listed and (found.column or "").partition(".")[0].lower() in _FILE_TYPES


def lookalikes(name: str, known: Iterable[str]) -> list[str]:
    """What a name may be a typo of. Names that differ only in their digits are a series."""
    spelled = {each.lower(): each for each in known}
    near = get_close_matches(name.lower(), spelled, n=3, cutoff=_NEARLY)
    return [spelled[each] for each in near if re.sub(r"\d", "", each) != re.sub(r"\d", "", name.lower())]


def with_known_columns(line: Line, source: Asset, target: Asset) -> Line:
    """Each column as its asset spells it."""
    source_column, target_column = line.source_column.strip(), line.target_column.strip()
    return line._replace(
        source_column=source_column and _column(source_column, source, is_source=True),
        target_column=target_column and _column(target_column, target, is_source=False),
    )


def _column(typed: str, asset: Asset, is_source: bool) -> str:
    known, name = [column.name for column in asset.columns], typed.strip('"') or typed
    if name in known:
        return name
    if alike := [each for each in known if each.lower() == name.lower()]:
        return alike[0]
    if asset.complete:
        near = get_close_matches(name, known, n=3)
        hint = f"Did you mean: {listing(near)}?" if near else f"Its columns: {listing(known) or 'none'}."
        raise BadInput(f"{asset.key.reference} has no column '{name}'. {hint}")
    # A misspelt source column would let a change to the real one pass as safe.
    if is_source and name == typed and (near := lookalikes(name, known)):
        raise BadInput(
            f"'{name}' is not a known column of {asset.key.reference}. Did you mean: {listing(near)}? "
            "If not, put it in double quotes."
        )
    return name
