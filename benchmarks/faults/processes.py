"""Processes that this script starts. It signals no others."""

import os
import random
import signal
import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

# Below the range of outgoing connections, which could otherwise take a server's port while it is down.
_PORTS = iter(random.sample(range(20_000, 32_000), 1000))
_STEERING = ("WEIR_", "PG", "CELERY_", "DJANGO_", "DATABASE_URL", "REDIS_URL", "EMAIL_URL")


def free_port() -> int:
    for port in _PORTS:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("No loopback port is free.")


def forget_settings() -> None:
    """Nothing in the caller's environment may lead to a real database, broker, forge or proxy."""
    for name in list(os.environ):
        if name.startswith(_STEERING) or name.lower().endswith("_proxy"):
            del os.environ[name]


class Process:
    """A command in a process group of its own, which can be killed and started again."""

    def __init__(self, name: str, folder: Path, command: Sequence[object], **options: Any) -> None:
        self.name, self.log = name, folder / f"{name}.log"
        self._command, self._options = list(map(str, command)), {"cwd": folder, **options}
        self._skipped = 0
        self.start()

    def start(self) -> None:
        self.was_killed = False
        with self.log.open("a") as log:
            self.popen = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **self._options
            )

    @property
    def is_running(self) -> bool:
        return self.popen.poll() is None

    def kill(self) -> None:
        """With its children, as when a container dies."""
        if self.is_running:
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait()
        self.was_killed = True

    def skip_log(self) -> None:
        self._skipped = self.log.stat().st_size

    def news(self) -> str:
        """What it has logged since `skip_log`."""
        return self.log.read_bytes()[self._skipped :].decode(errors="replace")

    def family(self) -> list[psutil.Process]:
        if not self.is_running:
            return []
        parent = psutil.Process(self.popen.pid)
        return [parent, *parent.children(recursive=True)]

    def member_at(self, port: int) -> psutil.Process | None:
        """The process, or the child, whose end of a connection has this port."""
        for member in self.family():
            with suppress(psutil.NoSuchProcess):
                if any(each.laddr.port == port for each in member.net_connections("tcp4")):
                    return member
        return None


@contextmanager
def frozen(*members: psutil.Process) -> Iterator[None]:
    for member in members:
        member.suspend()
    try:
        yield
    finally:
        for member in members:
            member.resume()
