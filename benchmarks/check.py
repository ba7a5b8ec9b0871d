"""`weir check` beside `parrant impact`, on one base and head, in one run."""

import argparse
import json
import statistics
import tempfile
from collections import Counter
from pathlib import Path

from measuring import WEIR, measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base", type=Path, help="A folder with manifest.json and catalog.json.")
    parser.add_argument("head", type=Path)
    parser.add_argument("--parrant", required=True, help="The parrant command, in a virtual environment of its own.")
    parser.add_argument("--rounds", type=int, default=3, help="Of Weir, half before parrant and half after.")
    options = parser.parse_args()
    base, head = options.base.resolve(), options.head.resolve()
    weir = [WEIR, "check", "--base", base, "--head", head, "--json", "--fail-on", "breaks"]
    parrant = [options.parrant, "impact", "--manifest", head / "manifest.json", "--catalog", head / "catalog.json"]
    parrant += ["--base-manifest", base / "manifest.json", "--base-catalog", base / "catalog.json"]
    with tempfile.TemporaryDirectory() as scratch:
        ours = [measured(weir, WEIR_HOME=scratch) for _ in range((options.rounds + 1) // 2)]
        theirs = measured(parrant)
        ours += [measured(weir, WEIR_HOME=scratch) for _ in range(options.rounds // 2)]
    seconds, assessment = statistics.median(each.seconds for each in ours), json.loads(ours[0].output)
    times = ", ".join(f"{each.seconds:.1f}" for each in ours)
    print(f"parrant impact {theirs.seconds:6.1f} s  {theirs.megabytes:5.0f} MB")
    print(f"weir check     {seconds:6.1f} s  {max(each.megabytes for each in ours):5.0f} MB  ({times})")
    print(f"Weir is {theirs.seconds / seconds:.1f} times as fast.")
    print(
        [each["summary"] for each in assessment["changes"]], dict(Counter(f["effect"] for f in assessment["findings"]))
    )
    print("parrant says:", *theirs.output.strip().splitlines()[:6], sep="\n  ")


if __name__ == "__main__":
    main()
