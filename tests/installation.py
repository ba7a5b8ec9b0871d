"""A real installation in a scratch folder, driven through the `weir` command."""

import json
import os
import re
import socket
import subprocess
import sys
import time
import warnings
from pathlib import Path

WEIR = Path(sys.executable).with_name("weir")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=60):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, "It did not happen in time."
        time.sleep(0.1)
    return result


class Installation:
    def __init__(self, folder, **variables):
        self.folder = folder
        self.variables = {**os.environ, "WEIR_HOME": str(folder / "home"), "DATABASE_URL": "", **variables}
        self._processes = []

    def run(self, *arguments, status=0, **variables):
        command = [WEIR, *map(str, arguments)]
        done = subprocess.run(command, env=self.variables | variables, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    def json(self, *arguments, **variables):
        return json.loads(self.run(*arguments, "--json", **variables).stdout)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)
        return name

    def start(self, *arguments):
        log = self.folder / f"{arguments[0]}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [WEIR, *arguments], env=self.variables, cwd=self.folder, stdout=output, stderr=output
            )
        self._processes.append(process)
        return process, log

    def serve(self, command="serve"):
        process, log = self.start(command, "--port", "0")

        def address():
            assert process.poll() is None, log.read_text()
            return re.search(r"Weir is at (\S+)", log.read_text())

        return eventually(address)[1]

    def kill(self):
        for process in self._processes:
            process.kill()
            process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self._processes:
            process.terminate()
        for process in self._processes:
            try:
                # A Celery child that ends a task as it is stopped may wait 30 seconds for its parent to hear of that.
                process.wait(60)
            except subprocess.TimeoutExpired:
                warnings.warn(f"weir {process.args[1]} did not stop within a minute, and was killed.", stacklevel=1)
                process.kill()
                process.wait()
