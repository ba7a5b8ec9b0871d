from lineage.readers.dbt import artifacts, run_hooks
from lineage.readers.dbt.project import read
from lineage.readers.files import InputFile

__all__ = ["load", "read"]


def load(files: list[InputFile]) -> artifacts.Artifacts:
    with artifacts.refusing_damage():
        return run_hooks.attached(artifacts.load(files))
