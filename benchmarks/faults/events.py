"""A producer of OpenLineage events that remembers which were acknowledged."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from uuid import uuid4

import httpx

from benchmarks.faults.checking import require, same, until
from benchmarks.faults.stack import Stack


class Producer:
    def __init__(self, stack: Stack) -> None:
        self._stack, self._job = stack, f"j{uuid4().hex[:6]}"
        self.acknowledged: list[str] = []
        self.refusals: list[int] = []
        """The statuses, with 0 for no answer."""

    def send(self) -> None:
        """Never a second time, as that would mend a loss."""
        run = str(uuid4())
        event = {
            "eventType": "COMPLETE",
            "eventTime": datetime.now(UTC).isoformat(),
            "run": {"runId": run},
            "job": {"namespace": "faults", "name": self._job},
            "inputs": [{"namespace": "faults", "name": f"{self._job}_in"}],
            "outputs": [{"namespace": "faults", "name": f"{self._job}_out"}],
        }
        try:
            status = self._stack.send("POST", "/api/v1/lineage", json=event).status_code
        except httpx.TransportError:
            status = 0
        if status == 200:
            self.acknowledged.append(run)
        else:
            self.refusals.append(status)

    def send_some(self, count: int = 10) -> None:
        goal = len(self.acknowledged) + count

        def are_sent() -> bool:
            self.send()
            return len(self.acknowledged) >= goal

        until(are_sent, "events to be acknowledged")

    @contextmanager
    def streaming(self) -> Iterator[None]:
        stop = threading.Event()

        def stream() -> None:
            while not stop.wait(0.02):
                self.send()

        thread = threading.Thread(target=stream, daemon=True)
        thread.start()
        try:
            until(lambda: len(self.acknowledged) >= 20, "events to be acknowledged")
            yield
        finally:
            stop.set()
        thread.join()

    def require_all_kept(self) -> None:
        runs = self._stack.database.column("SELECT run_id FROM lineage_run WHERE state = 'complete'")
        same(set(self.acknowledged) - set(runs), set(), "acknowledged events without a run")
        require(set(self.refusals) <= {0, 503}, f"events were refused with {set(self.refusals)}, which is not retried")

        def is_in_graph() -> bool:
            answer = self._stack.send("GET", "/api/v1/graph", params={"asset": f"{self._job}_in"})
            return answer.is_success and f"{self._job}_out" in answer.text

        until(is_in_graph, "the events' edge to be in the graph")
