"""Something that Weir depends on goes away, and comes back. No process of Weir's is restarted."""

import time

import psutil

from benchmarks.faults.changes import HARMLESS, TEAMS, Change
from benchmarks.faults.checking import require, same, until
from benchmarks.faults.events import Producer
from benchmarks.faults.processes import frozen
from benchmarks.faults.projects import Project
from benchmarks.faults.recovery import Recovery, recover, settle, waiting
from benchmarks.faults.scenarios.kills import TRAIL
from benchmarks.faults.stack import Stack


def _require_unready(stack: Stack, part: str) -> None:
    answer = stack.send("GET", "/readyz")
    same((answer.status_code, answer.json()[part]), (503, "unreachable"), f"/readyz on the {part}")


def of_redis(stack: Stack) -> Recovery:
    project, decided, producer = Project(stack), Change(stack), Producer(stack)
    settle(stack)
    for process in stack.processes:
        process.skip_log()
    # A worker's main process only fetches tasks. With both stopped, the wake-ups stay in Redis.
    with frozen(*(psutil.Process(worker.popen.pid) for worker in stack.workers)):
        project.upload("bb")
        require(stack.redis.client.llen("celery"), "Redis held no wake-up to lose")
        stack.redis.client.flushall()
        stack.redis.stop()
    _require_unready(stack, "broker")
    decided.approve("Source")
    upload, proposed = project.upload("cc"), Change(stack)
    producer.send_some()
    until(
        lambda: all("Connection refused" in each.news() or not each.is_running for each in stack.processes),
        "every process to miss Redis",
    )
    require(waiting(stack), "no work was left waiting for Redis")
    stack.redis.start()
    since, restarted = time.monotonic(), []

    def is_whole() -> bool:
        # Celery does not promise to outlive its broker, so this stands in for a supervisor, and says so.
        for worker in (each for each in stack.workers if not each.is_running):
            restarted.append(worker.name)
            worker.start()
        return not waiting(stack) and stack.redis.consumers() >= len(stack.workers)

    recovery = recover(stack, since, claims=False, is_done=is_whole)
    recovery = recovery._replace(aid=f"restarted {', '.join(restarted)}" if restarted else "")
    stack.wait_for_all()
    project.require_done(upload, "cc")
    producer.require_all_kept()
    decided.finish(approved_by=("Source",))
    proposed.finish()
    return recovery


def of_smtp(stack: Stack) -> Recovery:
    stack.mail.stop()
    change = Change(stack)

    def stuck() -> int:
        return int(next(each for each in stack.call("GET", "system")["queues"] if each["name"] == "mail")["stuck"])

    until(lambda: stuck() >= len(TEAMS), "the refused mail to be shown as stuck")
    change.approve("Source")
    stack.mail.start()
    recovery = recover(stack, time.monotonic())
    change.finish(approved_by=("Source",))
    return recovery


def of_postgres(stack: Stack) -> Recovery:
    project, change, producer = Project(stack), Change(stack), Producer(stack)
    settle(stack)
    change.approve("Source")
    settle(stack)
    with producer.streaming():
        with stack.database.stalling(TRAIL) as reached:
            upload = project.upload("bb")
            reached()
            stack.postgres.stop()
        until(lambda: producer.refusals, "an event to be refused")
        _require_unready(stack, "database")
        answers = {
            "the API": stack.send("GET", "/api/v1/changes"),
            "a page": stack.send("GET", "/sign-in/unknown"),
        }
        for name, answer in answers.items():
            same((answer.status_code, "Retry-After" in answer.headers), (503, True), f"{name} without a database")
        stack.postgres.start()
        back = time.monotonic()
        producer.send_some(1)
    project.require_claimed(upload)
    project.require_version("aa")
    recovery = recover(stack, back)
    project.require_done(upload, "bb")
    producer.require_all_kept()
    change.finish(approved_by=("Source",))
    return recovery


def of_edges(stack: Stack) -> Recovery:
    """An analysis that took an unreadable graph for an empty one would find nothing to break."""
    breaking, harmless = changes = Change(stack, draft=True), Change(stack, HARMLESS, draft=True)
    stack.database.rows("ALTER TABLE lineage_edge RENAME TO hidden_edge")
    for change in changes:
        change.submit()
    until(lambda: all(_has_ended(change) for change in changes), "the analyses to fail")
    for change in changes:
        change.require_unanalysed()
    stack.database.rows("ALTER TABLE hidden_edge RENAME TO lineage_edge")
    recovery = recover(stack, time.monotonic())
    same(harmless.read()["state"], "approved", "the harmless change, once analysed")
    breaking.finish()
    return recovery


def _has_ended(change: Change) -> bool:
    now = change.read()
    return bool(now["error"] or now["state"] != "analysing")
