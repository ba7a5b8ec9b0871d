"""What a dbt project's folder says that its manifest leaves out: its variables, and the content of its large seeds.

It travels with the manifest as one more JSON file, which holds only hashes.
"""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

KIND = "weir-beside"
NAME = f"{KIND}.json"
# Past 1 MB, dbt gives a seed's path in place of its checksum.
_LARGE_SEED = re.compile(rb'"name":\s*"path",\s*"checksum":\s*"([^"]+)"')


def beside(manifest: Path, content: bytes) -> bytes | None:
    """Nothing unless the manifest is in its project's target folder. Another folder there holds another build."""
    root = manifest.resolve().parent.parent
    project = _mapping_in(root / "dbt_project.yml")
    if not project or manifest.resolve().parent.name != project.get("target-path", "target"):
        return None
    seeds = {path: _content(root, path) for path in large_seeds(content)}
    packages = {each.parent.name: _mapping_in(each).get("vars") for each in root.glob("dbt_packages/*/dbt_project.yml")}
    written = [("", project.get("vars")), ("", _mapping_in(root / "vars.yml").get("vars")), *packages.items()]
    said = {"variables": _variables(written), "seeds": seeds}
    return json.dumps({"metadata": {"dbt_schema_version": f"/{KIND}/v1"}, **said}, sort_keys=True).encode()


def large_seeds(manifest: bytes) -> list[str]:
    """Their paths, found without the cost of parsing the manifest."""
    return sorted({each.decode(errors="replace").replace("\\\\", "\\") for each in _LARGE_SEED.findall(manifest)})


def hashed_seeds(said: bytes) -> set[str]:
    """The paths of the large seeds whose files were at hand."""
    return {path for path, content in json.loads(said)["seeds"].items() if content}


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
    return {name: hashlib.sha256(ascii(sorted(values)).encode()).hexdigest()[:16] for name, values in found.items()}


def _content(root: Path, path: str) -> str:
    """Of the project's file of that path, and of each installed package's."""
    places = (folder / path.replace("\\", "/") for folder in (root, *sorted(root.glob("dbt_packages/*"))))
    hashes = []
    for each in (each for each in places if each.is_file() and each.resolve().is_relative_to(root)):
        with each.open("rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest()[:16])
    return "".join(hashes)
