"""A SQL project whose stored rows show which import each came from."""

import re
import secrets
from collections import Counter

from benchmarks.faults.checking import require, same
from benchmarks.faults.processes import Process
from benchmarks.faults.recovery import settle
from benchmarks.faults.stack import Stack

_VIEWS_PER_HALF = 10
_MARK = re.compile(r"mark_\d[a-z]")
_MARKED = {"assetversion": "search_text", "process": "code", "edge": "target_column"}


def _marks(version: str) -> list[str]:
    return [f"mark_{half}{letter}" for half, letter in enumerate(version)]


class Project:
    """A version is two letters, one for each half of the views. It starts as `aa`."""

    def __init__(self, stack: Stack) -> None:
        self._stack, self.name = stack, f"p{secrets.token_hex(3)}"
        first = self.upload("aa")
        settle(stack)
        self.require_done(first, "aa")

    def _files(self, version: str) -> dict[str, str]:
        views = {
            f"{self.name}_{half}_{n}": f"SELECT amount AS {mark} FROM {self.name}"
            for half, mark in enumerate(_marks(version))
            for n in range(_VIEWS_PER_HALF)
        }
        files = {f"{name}.sql": f"CREATE VIEW {name} AS {query}" for name, query in views.items()}
        return files | {"source.sql": f"CREATE TABLE {self.name} (amount int)"}

    def upload(self, version: str) -> int:
        data = {"reader": "sql", "project": self.name, "dialect": "postgres"}
        files = [("files", each) for each in self._files(version).items()]
        return int(self._stack.call("POST", "imports", data=data, files=files)["id"])

    def import_by_command(self, version: str) -> Process:
        folder = self._stack.folder / f"{self.name}-{version}"
        folder.mkdir()
        for name, text in self._files(version).items():
            (folder / name).write_text(text)
        return self._stack.start(folder.name, "import", "sql", folder, "--project", self.name, "--dialect", "postgres")

    def state(self, upload: int) -> str:
        return str(self._stack.call("GET", f"imports/{upload}")["state"])

    def require_claimed(self, upload: int) -> None:
        is_held = self._stack.database.claimed("lineage_import", f"id = {upload} AND state = 'running'")
        require(is_held, "the import was not claimed and running when the fault hit")

    def stored_version(self) -> str:
        """Fails unless assets, statements and edges are all of one version. One query, so one moment."""
        query = " UNION ALL ".join(
            f"""SELECT '{table}', its.{column} FROM lineage_{table} its JOIN lineage_project p ON p.id = its.project_id
            WHERE p.name = '{self.name}' AND its.valid_to IS NULL"""
            for table, column in _MARKED.items()
        )
        rows = self._stack.database.rows(query)
        found = Counter((table, mark[0]) for table, text in rows if (mark := _MARK.search(text or "")))
        version = "".join(mark[-1] for mark in sorted({mark for _, mark in found}))
        whole = {(table, mark): _VIEWS_PER_HALF for table in _MARKED for mark in _marks(version)}
        require(len(version) == 2 and found == whole, f"an import is half visible: {dict(found)}")
        return version

    def require_version(self, version: str) -> None:
        same(self.stored_version(), version, "the stored version")
        shown = self._stack.call("GET", "graph", params={"asset": f"{self.name}.amount", "level": "column"})
        same(sorted(set(_MARK.findall(str(shown)))), _marks(version), "the columns that the API shows")

    def require_done(self, upload: int, version: str) -> None:
        same(self.state(upload), "done", "the import's state")
        self.require_version(version)
