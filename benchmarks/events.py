"""OpenLineage events over HTTP: how fast one web process accepts them, and how fast they reach the graph.

Beside it, in the same run, the same client posts the same bodies to a route that does not exist.
"""

import argparse
import http.client
import json
import os
import random
import re
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from uuid import UUID

from measuring import WEIR

_COLUMNS = 12


def night_after_night(count: int, jobs: int) -> list[bytes]:
    """Each job reads two tables and writes one. Every other job has column lineage, and the rest have SQL."""
    dice, names = random.Random(0), [f"c{number}" for number in range(_COLUMNS)]
    schema = {"schema": {"fields": [{"name": name, "type": "bigint"} for name in names]}}
    first_night, bodies = datetime.now(UTC) - timedelta(days=1 + count // (2 * jobs)), []

    def table(number: int, **facets: Any) -> dict[str, Any]:
        return {"namespace": "postgres://db:5432", "name": f"dw.s.t{number}", "facets": schema | facets}

    for run in range(count // 2):
        night, job = divmod(run, jobs)
        left, right, target = job + 1, job // 2, job + 2
        source = {"namespace": "postgres://db:5432", "name": f"dw.s.t{left}"}
        lineage = {"fields": {name: {"inputFields": [source | {"field": name}]} for name in names}}
        listed = ", ".join(f"a.{name}" for name in names)
        sql = f"INSERT INTO s.t{target} SELECT {listed} FROM s.t{left} a JOIN s.t{right} b ON a.c0 = b.c0"
        frame = {
            "run": {"runId": str(UUID(int=dice.getrandbits(128)))},
            "job": {"namespace": "bench", "name": f"job{job}", "facets": {"sql": {"query": sql}} if job % 2 else {}},
            "inputs": [table(left), table(right)],
            "outputs": [table(target) if job % 2 else table(target, columnLineage=lineage)],
        }
        for seconds, kind in enumerate(("START", "COMPLETE")):
            at = first_night + timedelta(days=night, seconds=2 * job + seconds)
            bodies.append(json.dumps(frame | {"eventType": kind, "eventTime": at.isoformat()}).encode())
    return bodies


def posted(port: int, path: str, token: str, bodies: list[bytes], clients: int) -> Counter[int]:
    """As real clients do, each sends an event again after a 503."""

    def send(its: list[bytes]) -> Counter[int]:
        connection, statuses = http.client.HTTPConnection("127.0.0.1", port), Counter[int]()
        for body in its:
            status = 503
            while status == 503:
                connection.request("POST", path, body, {"Authorization": f"Bearer {token}"})
                response = connection.getresponse()
                response.read()
                statuses[status := response.status] += 1
        return statuses

    with ThreadPoolExecutor(clients) as pool:
        return sum(pool.map(send, (bodies[start::clients] for start in range(clients))), Counter())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000)
    parser.add_argument("--jobs", type=int, default=500)
    parser.add_argument("--clients", type=int, default=4)
    arguments = parser.parse_args()
    bodies = night_after_night(arguments.events, arguments.jobs)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["WEIR_HOME"] = folder
        subprocess.run([WEIR, "user", "add", "bench@example.com"], check=True, capture_output=True)
        token = subprocess.check_output([WEIR, "token", "create", "bench@example.com"], text=True).strip()
        with (Path(folder) / "log").open("w") as log:
            server = subprocess.Popen([WEIR, "serve", "--port", "0"], stdout=subprocess.PIPE, stderr=log, text=True)
        try:
            assert server.stdout
            [port] = re.findall(r":(\d+) ", server.stdout.readline())
            measure(int(port), token, bodies, arguments.clients)
        finally:
            server.terminate()
            server.wait()


def measure(port: int, token: str, bodies: list[bytes], clients: int) -> None:
    from weir.cli.startup import open_database

    open_database()
    from django.db import connection

    from lineage.models import Edge, Event, Job, Run

    start = time.perf_counter()
    posted(port, "/api/v1/nothing", token, bodies[:2000], clients)
    bare = len(bodies[:2000]) / (time.perf_counter() - start)
    start = time.perf_counter()
    statuses = posted(port, "/api/v1/lineage", token, bodies, clients)
    accepted = time.perf_counter() - start
    while Event.objects.filter(is_folded=False).exists() or Job.objects.filter(is_outdated=True).exists():
        time.sleep(0.2)
    folded = time.perf_counter() - start
    complete = Run.objects.filter(state="complete", story__isnull=False).count()
    size, edges = sum(map(len, bodies)) // len(bodies), Edge.objects.filter(valid_to=None).count()
    print(f"{len(bodies):,} events of {size:,} bytes on {connection.vendor}: {dict(statuses)}")
    print(f"a route that does not exist  {bare:6.0f}/s")
    print(f"accepted                     {len(bodies) / accepted:6.0f}/s")
    print(f"in the graph                 {len(bodies) / folded:6.0f}/s, counted from the first request")
    stored = Event.objects.filter(error="").count()
    print(f"stored {stored:,} events, {complete:,} complete runs and {edges:,} edges")
    if (stored, complete) != (len(bodies), len(bodies) // 2):
        raise SystemExit("Events were lost.")


if __name__ == "__main__":
    main()
