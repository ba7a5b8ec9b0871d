"""Run dbt commands from standard input, a JSON line each, and answer each with dbt's exit status.

This script runs under dbt's own Python, and saves importing dbt for every command.
"""

import gc
import json
import os
import sys

import dbt.adapters.duckdb  # noqa: F401
from dbt.cli.main import dbtRunner


def run(folder: str, arguments: list[str], log: str) -> int:
    """Return the exit status of one command. It runs in a fork, as the adapter would keep the database open."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = 2
    try:
        gc.disable()  # The fork ends within seconds, so collecting only costs time.
        os.chdir(folder)
        output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        os.dup2(output, sys.stdout.fileno())
        os.dup2(output, sys.stderr.fileno())
        print("$ dbt", *arguments, flush=True)
        result = dbtRunner().invoke(arguments)
        print(result.exception or "", flush=True)
        status = 2 if result.exception else int(not result.success)
    finally:
        os._exit(status)


if __name__ == "__main__":
    for line in sys.stdin:
        print(run(**json.loads(line)), flush=True)
