"""`weir verify`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit

from impact import record_format
from lineage.readers import files
from weir.cli import printing
from weir.cli.options import Json


def verify(
    record_files: Annotated[list[Path], Argument(help="With several, neighbours in the chain must fit together.")],
    as_json: Json = False,
) -> None:
    """Check that Change Impact Records are unaltered. Exits 1 if one is not. Needs no database."""
    intact: list[dict[str, Any]] = []
    problems = []
    for file in files.load((str(path), path) for path in record_files):
        try:
            intact.append(record_format.verified(file.text, file.name))
        except record_format.Altered as error:
            problems.append(f"{file.name} has been altered: {error}.")
    problems += record_format.breaks_in_chain(intact)
    if as_json:
        records = [{key: record.get(key) for key in ("sequence", "outcome", "digest")} for record in intact]
        printing.emit({"valid": not problems, "records": records, "problems": problems})
    else:
        for record in intact:
            printing.say(f"Record {record.get('sequence')} ({record.get('outcome')}) is intact: {record['digest']}")
        for problem in problems:
            printing.say(problem)
    if problems:
        raise Exit(1)
