"""Kills Weir's processes and servers in the middle of their work, and checks that nothing is lost or half done.

It starts its own PostgreSQL, Redis, mail server and webhook on loopback, and touches no others.
"""

import argparse
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from benchmarks.faults.checking import Violation, same
from benchmarks.faults.processes import forget_settings
from benchmarks.faults.recovery import Recovery, settle
from benchmarks.faults.scenarios import kills, outages, races
from benchmarks.faults.stack import MODES, SERVICES, Stack

_LOG_LINES = 30
SCENARIOS: dict[str, tuple[Callable[[Stack], Recovery], tuple[str, ...]]] = {
    "kill-upload": (kills.during_upload, MODES),
    "kill-import": (kills.during_import, MODES),
    "kill-analysis": (kills.during_analysis, MODES),
    "kill-decision": (kills.during_decision, MODES),
    "kill-fold": (kills.during_fold, MODES),
    "kill-mail": (kills.during_mail, MODES),
    "kill-webhook": (kills.during_webhook, MODES),
    "failed-analysis": (outages.of_edges, MODES),
    "smtp-down": (outages.of_smtp, MODES),
    "redis-lost": (outages.of_redis, (SERVICES,)),
    "postgres-restart": (outages.of_postgres, (SERVICES,)),
    "two-imports": (races.two_commands, MODES),
    "overtaken-import": (races.overtaken, (SERVICES,)),
}


def _require_all_delivered(stack: Stack) -> None:
    """Whatever else a scenario set off, such as the news of an import."""
    mail = stack.database.column("SELECT message_id FROM accounts_message")
    posts = [str(each).replace("-", "") for each in stack.database.column("SELECT message_id FROM accounts_delivery")]
    settle(stack)
    for written, receiver in ((mail, stack.mail), (posts, stack.webhook)):
        same(set(written) - {each.id for each in receiver.accepted}, set(), "notifications that never arrived")


def _try(mode: str, names: list[str], is_short: bool) -> bool:
    """Stops at the first violation, as the installation is then in no known state."""
    with ExitStack() as cleanup:
        folder, name = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="weir-faults-"))), "start"
        try:
            stack = Stack(mode, folder, is_short, cleanup)
            for name in names:
                stack.revive_workers()
                settle(stack)
                seconds, aid = SCENARIOS[name][0](stack)
                _require_all_delivered(stack)
                print(f"ok    {mode:9} {name:17} recovered in {seconds:5.1f} s  {aid or 'unaided'}", flush=True)
            name = "records"
            stack.run("export", "chain", "--output", "chain.jsonl")
            stack.run("verify", "chain.jsonl")
        except Exception as error:
            print(f"FAIL  {mode:9} {name:17} {error if isinstance(error, Violation) else repr(error)}", flush=True)
            traceback.print_exc()
            for log in sorted(folder.glob("*.log")):
                print(f"--- {log.name}", *log.read_text().splitlines()[-_LOG_LINES:], sep="\n", file=sys.stderr)
            return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--short", action="store_true", help="expire claims by SQL, and do not wait for them to end")
    parser.add_argument("--only", action="append", choices=SCENARIOS, metavar="NAME", help=", ".join(SCENARIOS))
    parser.add_argument("--mode", choices=MODES, help="SQLite and one process, or PostgreSQL, Redis and two workers")
    arguments = parser.parse_args()
    plan = {
        mode: names
        for mode in ([arguments.mode] if arguments.mode else MODES)
        if (names := [name for name in arguments.only or SCENARIOS if mode in SCENARIOS[name][1]])
    }
    if not plan:
        parser.error("That scenario needs --mode services.")
    forget_settings()
    # The servers are in process groups of their own, so only the clean-up stops them.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    began = time.monotonic()
    held = [_try(mode, names, arguments.short) for mode, names in plan.items()]
    print(f"{'No violation' if all(held) else 'Failed'}, after {time.monotonic() - began:.0f} s.")
    sys.exit(not all(held))


if __name__ == "__main__":
    main()
