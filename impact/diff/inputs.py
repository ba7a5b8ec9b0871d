"""What each side of a comparison holds, told from its files."""

from pathlib import Path

from accounts.errors import BadInput
from lineage.readers import dbt_beside, files
from lineage.readers.files import InputFile
from lineage.vocabulary import Term

_SHEETS = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")
_CONTRACTS = (".yaml", ".yml")


class Format(Term):
    DBT = "dbt"
    SQL = "sql"
    COLUMNS = "columns"
    """An export of information_schema.columns."""
    CONTRACT = "contract"
    """Open Data Contract Standard."""


def load(path: Path) -> list[InputFile]:
    if not path.exists():
        raise BadInput(f"{path} does not exist.")
    if path.is_file():
        return files.dbt_files(path) if path.name == "manifest.json" else [files.one_file(path)]
    if (
        (path / "manifest.json").is_file()
        or (path / "dbt_project.yml").is_file()
        or (path / "target" / "manifest.json").is_file()
    ):
        return files.dbt_files(path)
    contracts = sorted(each for each in path.rglob("*.odcs.y*ml") if each.is_file())
    if contracts and not any(path.rglob("*.sql")):
        return files.load((each.relative_to(path).as_posix(), each) for each in contracts)
    return files.sql_files([path])


def uncompared_seeds(base: list[InputFile], head: list[InputFile]) -> list[str]:
    """Those that are too large for dbt to give a checksum, if a side comes without their files."""
    hashed = [
        {path for each in side if each.name == dbt_beside.NAME for path in dbt_beside.hashed_seeds(each.content)}
        for side in (base, head)
        if side
    ]
    large = (path for each in head if each.name == "manifest.json" for path in dbt_beside.large_seeds(each.content))
    return [path for path in large if not all(path in its for its in hashed)]


def format_of(base: list[InputFile], head: list[InputFile]) -> Format:
    before, after = _format(base or head), _format(head)
    if before != after:
        raise BadInput(f"The base is {_NAMES[before]}, and the head {_NAMES[after]}. Compare two of a kind.")
    return after


_NAMES = {
    Format.DBT: "a dbt build",
    Format.SQL: "SQL",
    Format.COLUMNS: "a list of columns",
    Format.CONTRACT: "a data contract",
}


def _format(side: list[InputFile]) -> Format:
    if not side:
        raise BadInput("The head holds no files.")
    names = [file.name.lower() for file in side]
    if all(name.endswith(".json") for name in names):
        return Format.DBT
    if all(name.endswith(_CONTRACTS) for name in names):
        return Format.CONTRACT
    return Format.COLUMNS if all(name.endswith(_SHEETS) for name in names) else Format.SQL
