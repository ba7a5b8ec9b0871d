"""`weir import dbt` beside `colibri generate`, on one project, taking turns in one run."""

import argparse
import json
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from measuring import WEIR, Measurement, empty_home, measured

COLIBRI, FIRST, AGAIN, NIGHTLY = (
    "colibri generate",
    "weir import dbt",
    "the same files again",
    "a later build of the same code",
)


def later_build(target: Path, folder: Path) -> Path:
    """The same project as dbt would write it on another day, also in the run stamps of its compiled SQL."""
    folder.mkdir()
    metadata = json.loads((target / "manifest.json").read_text())["metadata"]
    for name in ("manifest.json", "catalog.json"):
        text = (target / name).read_text().replace(metadata["generated_at"][:10], "2030-01-01")
        (folder / name).write_text(text.replace(metadata["invocation_id"], "later-build"))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", type=Path, help="A folder with manifest.json and catalog.json.")
    parser.add_argument("--colibri", required=True, help="The colibri command, in a virtual environment of its own.")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    results: dict[str, list[Measurement]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        later = later_build(options.target, Path(scratch) / "later")
        files = ["--manifest", options.target / "manifest.json", "--catalog", options.target / "catalog.json"]
        colibri = [options.colibri, "generate", *files, "--output-dir", scratch, "--light", "--disable-telemetry"]
        for _ in range(options.rounds):
            results[COLIBRI].append(measured(colibri, DBT_COLIBRI_NO_VERSION_CHECK="1"))
            home = empty_home(Path(scratch))
            for name, target in ((FIRST, options.target), (AGAIN, options.target), (NIGHTLY, later)):
                results[name].append(measured([WEIR, "import", "dbt", target], WEIR_HOME=home))
    seconds = {name: statistics.median(each.seconds for each in runs) for name, runs in results.items()}
    for name, runs in results.items():
        times = ", ".join(f"{each.seconds:.1f}" for each in runs)
        print(f"{name:32} {seconds[name]:5.1f} s ({times})  {max(each.megabytes for each in runs):4.0f} MB")
    for name in (FIRST, NIGHTLY):
        print(results[name][-1].output.splitlines()[0])
    print(f"The first import is {seconds[COLIBRI] / seconds[FIRST]:.1f} times as fast as colibri.")
    print(
        f"An unchanged one is {seconds[FIRST] / max(seconds[AGAIN], seconds[NIGHTLY]):.1f} times as fast as the first."
    )


if __name__ == "__main__":
    main()
