"""What a dbt project's folder says that its manifest leaves out: variables, project settings and seeds' contents.

It travels with the manifest as one more JSON file, which holds only hashes.
"""

import csv
import hashlib
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

KIND = "weir-beside"
NAME = f"{KIND}.json"
COMPUTED = "jinja "
"""Starts the hash of a variable whose value Jinja computes, and which may therefore vary with the target."""
# Past 1 MB, dbt gives a seed's path in place of its checksum.
_LARGE_SEED = re.compile(rb'"name":\s*"path",\s*"checksum":\s*"([^"]+)"')
_LARGEST_SEED_READ_BY_COLUMN = 20 * 2**20
# The manifest shows what the other keys of dbt_project.yml come to.
_PROJECT_SETTINGS = ("flags", "dispatch", "quoting")
_READS_ENVIRONMENT = re.compile(r"\{[{%][^}]*\b(?:target|env_var)\b")
# Hooks are in the manifest as they are written, and the others only describe or test.
_NOT_OF_THE_DATA = (
    *("description", "docs", "meta", "tags", "url", "tests", "data_tests", "unit_tests", "freshness"),
    *("loaded_at_field", "pre_hook", "post_hook", "pre-hook", "post-hook", "snowflake_warehouse"),
)


def project_of(manifest: Path) -> Path | None:
    """Return the project whose target folder holds the manifest. Another folder there holds another build."""
    target = manifest.resolve().parent
    project = _mapping_in(target.parent / "dbt_project.yml")
    return target.parent if project and target.name == project.get("target-path", "target") else None


def hashes(root: Path, manifest: bytes, installed_in: Path | None = None) -> bytes:
    """Return the file for the project at `root`, with the packages that `installed_in` has, by default its own."""
    project, packages = _mapping_in(root / "dbt_project.yml"), sorted((installed_in or root).glob("dbt_packages/*"))
    written = [("", project.get("vars")), ("", _mapping_in(root / "vars.yml").get("vars"))]
    written += [(each.name, _mapping_in(each / "dbt_project.yml").get("vars")) for each in packages]
    seeds = (each for folder in project.get("seed-paths") or ["seeds"] for each in (root / str(folder)).rglob("*.csv"))
    said = {
        "variables": _variables(written),
        "settings": {name: _hash(project[name]) for name in _PROJECT_SETTINGS if name in project},
        "computed_properties": _computed_properties(root, project),
        "seeds": {path: _of_files([root, *packages], path) for path in large_seeds(manifest)},
        "seed_columns": {name: columns for each in seeds for name, columns in _by_column(each).items()},
    }
    return json.dumps({"metadata": {"dbt_schema_version": f"/{KIND}/v1"}, **said}, sort_keys=True).encode()


def large_seeds(manifest: bytes) -> list[str]:
    """Return their paths, found without the cost of parsing the manifest."""
    return sorted({each.decode(errors="replace").replace("\\\\", "\\") for each in _LARGE_SEED.findall(manifest)})


def _mapping_in(path: Path) -> dict[str, Any]:
    try:
        found = YAML(typ="safe").load(path.read_bytes())
    except (OSError, YAMLError):
        return {}
    return found if isinstance(found, dict) else {}


def _variables(written: list[tuple[str, Any]]) -> dict[str, str]:
    """The project and each package set a variable for everything, or under a package's name."""
    found: dict[str, list[str]] = {}
    for package, variables in written:
        for name, value in variables.items() if isinstance(variables, dict) else ():
            found.setdefault(str(name), []).append(f"{package} {value!r}")
            for inner, its in value.items() if isinstance(value, dict) else ():
                found.setdefault(str(inner), []).append(f"{package} {name} {its!r}")
    return {
        name: COMPUTED * bool(re.search(r"\{[{%]", "".join(values))) + _hash(sorted(values))
        for name, values in found.items()
    }


def _computed_properties(root: Path, project: dict[str, Any]) -> dict[str, str]:
    """Return a hash of each YAML property that Jinja computes from the environment, by the names that lead to it."""
    folders = (each for kind in ("model", "seed", "snapshot") for each in project.get(f"{kind}-paths") or [f"{kind}s"])
    files = sorted(each for folder in folders for each in (root / str(folder)).rglob("*.y*ml") if each.is_file())
    found = defaultdict(list)
    for file in files:
        # Most files have no such Jinja, and parsing them all is slow.
        if _READS_ENVIRONMENT.search(file.read_text(errors="replace")):
            for place, text in _computed_in(_mapping_in(file), (), ""):
                found[json.dumps(place)].append(text)
    return {place: _hash(sorted(texts)) for place, texts in found.items()}


def _computed_in(value: Any, names: tuple[str, ...], key: str) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, str) and names and _READS_ENVIRONMENT.search(value):
        yield (*names, key), value
    elif isinstance(value, list):
        for each in value:
            name = each.get("name") if isinstance(each, dict) else None
            yield from _computed_in(each, (*names, str(name)) if name else names, key)
    elif isinstance(value, dict):
        # The manifest has a source's database and schema as they are written.
        skipped = (*_NOT_OF_THE_DATA, "database", "schema") if key == "sources" else _NOT_OF_THE_DATA
        for name in value.keys() - skipped:
            yield from _computed_in(value[name], names, str(name))


def _of_files(folders: list[Path], path: str) -> str:
    """Return a hash of the file of that path in each folder that has one."""
    found = ""
    for folder in folders:
        if (each := folder / path.replace("\\", "/")).is_file() and each.resolve().is_relative_to(folder.resolve()):
            with each.open("rb") as file:
                found += hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return found


def _by_column(seed: Path) -> dict[str, dict[str, Any]]:
    """Return hashes of a seed's columns and of its rows in any order, under each checksum that it may go by."""
    with suppress(OSError, ValueError, csv.Error):
        if seed.stat().st_size <= _LARGEST_SEED_READ_BY_COLUMN:
            content = seed.read_bytes()
            header, *rows = filter(None, csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))
            columns = [(name, _hash(values)) for name, *values in zip(header, *rows, strict=True)]
            checksums = hashlib.sha256(content.strip()).hexdigest(), hashlib.sha256(content).hexdigest()[:16]
            return dict.fromkeys(checksums, {"columns": columns, "rows": _hash([header, sorted(rows)])})  # noqa: RUF024
    return {}


def _hash(value: Any) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
