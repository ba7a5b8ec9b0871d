"""A PostgreSQL and a Redis that belong to this run alone."""

import os
import pwd
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

import psycopg
import redis

from benchmarks.faults.checking import require, until
from benchmarks.faults.processes import Process, free_port


def _postgres_programs() -> Path:
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda each: float(each.parts[-3]))
    if not (initdb := debian[-1] if debian else shutil.which("initdb")) or not shutil.which("redis-server"):
        raise SystemExit("Install PostgreSQL and Redis, or pass --mode embedded.")
    return Path(initdb).parent


class Postgres:
    def __init__(self, folder: Path) -> None:
        programs, data, port = _postgres_programs(), folder / "postgres", free_port()
        data.mkdir(mode=0o700)
        account: dict[str, Any] = {"cwd": data}
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root.
            owner = pwd.getpwnam("postgres")
            os.chown(data, owner.pw_uid, owner.pw_gid)
            folder.chmod(0o711)
            account |= {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}
        options = ["--username=weir", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"]
        subprocess.run([programs / "initdb", data, *options], check=True, stdout=subprocess.DEVNULL, **account)
        self.url = f"postgres://weir@127.0.0.1:{port}/postgres"
        # Only processes die here, never the machine, so what was written is not lost for want of a flush.
        command = [programs / "postgres", "-D", data, "-p", port, "-h", "127.0.0.1", "-k", "", "-c", "fsync=off"]
        self.process = Process("postgres", folder, command, **account)

    def wait(self) -> None:
        def answers() -> bool:
            require(self.process.is_running, "PostgreSQL did not start")
            with suppress(psycopg.OperationalError), psycopg.connect(self.url):
                return True
            return False

        until(answers, "PostgreSQL to answer")

    def start(self) -> None:
        self.process.start()
        self.wait()

    def stop(self) -> None:
        """An immediate shutdown: no checkpoint, so the next start recovers as from a crash."""
        self.process.popen.send_signal(signal.SIGQUIT)
        self.process.popen.wait()


class Redis:
    def __init__(self, folder: Path) -> None:
        port = free_port()
        self.url = f"redis://127.0.0.1:{port}/0"
        self.client: Any = redis.Redis.from_url(self.url)
        self.process = Process("redis", folder, ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""])

    def wait(self) -> None:
        def answers() -> bool:
            require(self.process.is_running, "Redis did not start")
            with suppress(redis.ConnectionError):
                return bool(self.client.info("server")["process_id"] == self.process.popen.pid)
            return False

        until(answers, "Redis to answer")

    def start(self) -> None:
        self.process.start()
        self.wait()

    def stop(self) -> None:
        self.process.kill()

    def consumers(self) -> int:
        return sum(each["cmd"] == "brpop" for each in self.client.client_list())
