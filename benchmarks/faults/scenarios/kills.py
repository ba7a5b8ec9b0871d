"""kill -9, of whichever process holds the work."""

import time
from concurrent.futures import ThreadPoolExecutor

import httpx

from benchmarks.faults.changes import Change
from benchmarks.faults.checking import require, same, until
from benchmarks.faults.events import Producer
from benchmarks.faults.projects import Project
from benchmarks.faults.receivers import Receiver
from benchmarks.faults.recovery import Recovery, recover, settle
from benchmarks.faults.stack import Stack

# The last table that an import or a decision writes to.
TRAIL = "accounts_auditentry"


def _kill(stack: Stack, port: int) -> float:
    stack.holder(port).kill()
    return time.monotonic()


def during_import(stack: Stack) -> Recovery:
    project = Project(stack)
    with stack.database.stalling(TRAIL) as reached:
        upload = project.upload("bb")
        died = _kill(stack, reached())
    project.require_claimed(upload)
    stack.revive_web()
    project.require_version("aa")
    recovery = recover(stack, died)
    project.require_done(upload, "bb")
    return recovery


def during_upload(stack: Stack) -> Recovery:
    project = Project(stack)
    imports = stack.database.count("lineage_import")
    with ThreadPoolExecutor() as pool, stack.database.stalling("lineage_uploadedfile") as reached:
        unanswered = pool.submit(project.upload, "bb")
        died = _kill(stack, reached())
    require(isinstance(unanswered.exception(), httpx.TransportError), "an upload was answered before it was stored")
    same(stack.database.count("lineage_import"), imports, "the imports after one was cut off")
    stack.revive_web()
    project.require_version("aa")
    upload = project.upload("bb")
    recovery = recover(stack, died, claims=False, is_done=lambda: project.state(upload) not in ("waiting", "running"))
    project.require_done(upload, "bb")
    return recovery


def during_analysis(stack: Stack) -> Recovery:
    change = Change(stack, draft=True)
    # By the time that it writes the mail, an analysis has written its assessment and reviews.
    with ThreadPoolExecutor() as pool, stack.database.stalling("accounts_message") as reached:
        # On SQLite the held analysis can keep the answer to this from being read.
        pool.submit(change.submit)
        died = _kill(stack, reached())
    require(stack.database.claimed("impact_changerequest", f"id = {change.id}"), "the request was not claimed")
    stack.revive_web()
    change.require_unanalysed()
    recovery = recover(stack, died)
    change.finish()
    return recovery


def during_decision(stack: Stack) -> Recovery:
    change, producer = Change(stack), Producer(stack)
    settle(stack)
    change.approve("Source")
    settle(stack)
    with ThreadPoolExecutor() as pool, producer.streaming(), stack.database.stalling(TRAIL) as reached:
        unanswered = pool.submit(change.approve, "Finance")
        died = _kill(stack, reached())
        until(lambda: 0 in producer.refusals, "an event to go unanswered")
    require(isinstance(unanswered.exception(), httpx.TransportError), "a decision was answered before it was stored")
    stack.revive_web()
    # The events moved the graph, so the process may have died holding the request for another analysis.
    recovery = recover(stack, died)
    change.finish(approved_by=("Source",))
    producer.require_all_kept()
    return recovery


def during_fold(stack: Stack) -> Recovery:
    producer = Producer(stack)
    with stack.database.stalling("lineage_run") as reached:
        producer.send_some(1)
        died = _kill(stack, reached())
    require(stack.database.count("lineage_event WHERE NOT is_folded"), "no event was waiting to be folded")
    stack.revive_web()
    recovery = recover(stack, died)
    producer.require_all_kept()
    return recovery


def during_mail(stack: Stack) -> Recovery:
    return _during_delivery(stack, stack.mail, "accounts_message", "sent_at IS NULL AND error = ''")


def during_webhook(stack: Stack) -> Recovery:
    return _during_delivery(stack, stack.webhook, "accounts_delivery", "state = 'waiting' AND result = ''")


def _during_delivery(stack: Stack, receiver: Receiver, table: str, unfinished: str) -> Recovery:
    with receiver.stalling() as held:
        change = Change(stack)
        item = until(lambda: held, "a delivery to begin")[0]
        died = _kill(stack, item.sender_port)
        # A UUID's text has hyphens on PostgreSQL only.
        its = f"replace(CAST(message_id AS text), '-', '') = '{item.id.replace('-', '')}'"
        require(stack.database.claimed(table, f"{its} AND {unfinished}"), "the delivery was not claimed and unfinished")
    stack.revive_web()
    recovery = recover(stack, died)
    require(item.id in {each.id for each in receiver.accepted}, "what was cut off did not come again under its id")
    change.finish()
    return recovery
