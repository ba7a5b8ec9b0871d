"""The project and its pull requests, as read from the two YAML files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

Files = dict[str, str]


@dataclass(frozen=True)
class Project:
    teams: dict[str, list[str]]
    maintainer: str
    raw_sql: str
    files: Files


@dataclass(frozen=True)
class PullRequest:
    number: int
    name: str
    title: str
    author: str
    ci: str
    files: Files


def load_project() -> Project:
    return Project(**_read("project.yaml"))


def load_pull_requests(project: Project) -> list[PullRequest]:
    """Return the pull requests, each with all the files of its head."""
    return [
        PullRequest(number, case["name"], case["title"], case["author"], case["ci"], _head_files(project.files, case))
        for number, case in enumerate(_read("pull_requests.yaml"), start=1)
    ]


def _read(name: str) -> Any:
    return YAML(typ="safe").load(Path(__file__).with_name(name))


def _head_files(base: Files, case: dict[str, Any]) -> Files:
    files = {path: text for path, text in (base | case.get("files", {})).items() if text is not None}
    for old_path, new_path in case.get("moves", {}).items():
        files[new_path] = files.pop(old_path)
    for path, replacements in case.get("edits", {}).items():
        for old, new in replacements:
            if files[path].count(old) != 1:
                raise ValueError(f"{case['name']}: {old!r} must occur exactly once in {path}")
            files[path] = files[path].replace(old, new)
    return files
