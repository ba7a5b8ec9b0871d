"""Runs a command, and measures its time and the memory of all its processes together."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

WEIR = Path(sys.executable).with_name("weir")


class Measurement(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def measured(command: list[object], **variables: str) -> Measurement:
    environment = {name: value for name, value in os.environ.items() if name not in ("DATABASE_URL", "WEIR_URL")}
    with tempfile.TemporaryFile("w+") as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), env=environment | variables, stdout=output, stderr=output)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                process.wait(0.1)
        seconds = time.perf_counter() - start
        output.seek(0)
        text = output.read()
    if process.returncode:
        sys.exit(f"{command[0]} failed:\n{text}")
    return Measurement(seconds, peak / 2**20, text)


def empty_home(folder: Path) -> str:
    """With its database already created, which an installation does once."""
    home = tempfile.mkdtemp(dir=folder)
    measured([WEIR, "gaps"], WEIR_HOME=home)
    return home
