"""Build the base and the pull requests with dbt, and keep the builds in a cache folder.

    base/              the project, with the `target` of production's nightly run
      before/          the warehouse before that run, with new raw rows loaded
      after/           the warehouse after it
    heads/NAME/        the pull request's project, with the `target` that its CI leaves
    production/NAME/   the same project, and the warehouse as that nightly run would have left it after the merge

Each has a `fingerprint` of its inputs, written last, so an edited or interrupted build is made again.
"""

import hashlib
import json
import shutil
import sys
from pathlib import Path

import duckdb

from benchmarks.replay.cases import Files, Project, PullRequest
from benchmarks.replay.dbt_process import Dbt

WAREHOUSE = "warehouse.duckdb"

_FIRST_LOAD, _SECOND_LOAD = "2025-06-20", "2025-07-01"
_PROFILES = """\
quillfeather:
  target: ci
  outputs:
    prod: {{type: duckdb, path: {warehouse}, schema: analytics}}
    ci: {{type: duckdb, path: {warehouse}, schema: ci_pr_{number}}}
"""


class Builds:
    def __init__(self, cache: Path, project: Project, dbt: Dbt) -> None:
        self._cache, self._project, self._dbt = cache, project, dbt
        self._base_inputs = [project.raw_sql, project.files, _PROFILES, _FIRST_LOAD, _SECOND_LOAD]

    def base(self) -> Path:
        """Return the base's folder. It is built twice, so that its incremental models run as in production."""
        folder = self._cache / "base"
        if _is_current(folder, self._base_inputs):
            return folder
        _check_out(folder, self._project.files, number=0)
        self._load_raw_tables(folder, _FIRST_LOAD)
        self._dbt.run(folder, "build", "--target", "prod", "--exclude-resource-type", "test")
        self._load_raw_tables(folder, _SECOND_LOAD)
        _copy_warehouse(folder, folder / "before")
        self._dbt.run(folder, "build", "--target", "prod")
        self._dbt.run(folder, "docs", "generate", "--target", "prod")
        _copy_warehouse(folder, folder / "after")
        _remove_warehouse(folder)
        _mark_current(folder, self._base_inputs)
        return folder

    def head(self, pull_request: PullRequest) -> Path:
        """Return the folder in which CI built a pull request, in a schema of its own beside production's."""
        folder = self._cache / "heads" / pull_request.name
        inputs = [self._base_inputs, pull_request.files, pull_request.ci]
        if _is_current(folder, inputs):
            return folder
        base = self.base()
        _check_out(folder, pull_request.files, pull_request.number)
        _copy_warehouse(base / "after", folder)
        is_slim = pull_request.ci == "slim"
        defer = ["--defer", "--state", str(base / "target")] if is_slim else []
        selection = ["--select", "state:modified+"] if is_slim else []
        self._dbt.run(folder, "build", "--target", "ci", *selection, *defer, nodes_may_fail=True)
        self._dbt.run(folder, "docs", "generate", "--target", "ci", *defer)
        _remove_warehouse(folder)
        _mark_current(folder, inputs)
        return folder

    def production(self, pull_request: PullRequest) -> Path:
        """Return the folder in which a pull request ran on a copy of production."""
        folder = self._cache / "production" / pull_request.name
        inputs = [self._base_inputs, pull_request.files]
        if _is_current(folder, inputs):
            return folder
        base = self.base()
        _check_out(folder, pull_request.files, pull_request.number)
        _copy_warehouse(base / "before", folder)
        # Parsing is half of a run. Only this build may skip it: Weir should get what a fresh checkout gives.
        (folder / "target").mkdir()
        shutil.copy(base / "target/partial_parse.msgpack", folder / "target")
        # All models run, as `state:modified` misses an edited variable. A failed test would hide the data below it.
        self._dbt.run(folder, "build", "--target", "prod", "--exclude-resource-type", "test", nodes_may_fail=True)
        _mark_current(folder, inputs)
        return folder

    def _load_raw_tables(self, folder: Path, until: str) -> None:
        with duckdb.connect(folder / WAREHOUSE) as warehouse:
            warehouse.execute(f"set variable loaded_until = timestamp '{until}'")
            warehouse.execute(self._project.raw_sql)


def _check_out(folder: Path, files: Files, number: int) -> None:
    print(f"Building {folder}", file=sys.stderr)
    if folder.exists():
        shutil.rmtree(folder)
    for path, text in (files | {"profiles.yml": _PROFILES.format(warehouse=WAREHOUSE, number=number)}).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def _copy_warehouse(source: Path, destination: Path) -> None:
    # dbt may leave its last writes in the write-ahead log.
    with duckdb.connect(source / WAREHOUSE) as warehouse:
        warehouse.execute("checkpoint")
    destination.mkdir(exist_ok=True)
    shutil.copy(source / WAREHOUSE, destination)


def _remove_warehouse(folder: Path) -> None:
    for path in folder.glob(f"{WAREHOUSE}*"):
        path.unlink()


def _fingerprint(inputs: object) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


def _is_current(folder: Path, inputs: object) -> bool:
    path = folder / "fingerprint"
    return path.exists() and path.read_text() == _fingerprint(inputs)


def _mark_current(folder: Path, inputs: object) -> None:
    (folder / "fingerprint").write_text(_fingerprint(inputs))
