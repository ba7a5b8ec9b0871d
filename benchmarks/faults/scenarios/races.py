"""Two imports of one project at once."""

import time
from contextlib import suppress

import psutil

from benchmarks.faults.checking import require, same, until
from benchmarks.faults.databases import PostgresDatabase
from benchmarks.faults.processes import Process, frozen
from benchmarks.faults.projects import Project
from benchmarks.faults.recovery import Recovery, recover
from benchmarks.faults.stack import Stack


def two_commands(stack: Stack) -> Recovery:
    """Each alters another half, and finds the rest unchanged. Trusting that after the other's write would mix them."""
    project = Project(stack)
    versions = ("ba", "ac")
    with stack.database.graph_locked():
        commands = [project.import_by_command(version) for version in versions]
        until(lambda: all(map(_is_analysing, commands)), "both imports to have read the same version")
    released = time.monotonic()

    def have_ended() -> bool:
        version = project.stored_version()
        require(version in ("aa", *versions), f"the imports were mixed into {version}")
        return not any(command.is_running for command in commands)

    until(have_ended, "both imports to end")
    recovery = Recovery(time.monotonic() - released)
    same([command.popen.returncode for command in commands], [0, 0], "the exit statuses")
    require((version := project.stored_version()) in versions, f"the imports left {version}")
    project.require_version(version)
    return recovery


def _is_analysing(command: Process) -> bool:
    require(command.is_running, f"an import ended while the graph was locked: {command.log.read_text()}")
    with suppress(psutil.NoSuchProcess):
        return any("lineage.sql.worker" in member.cmdline() for member in command.family())
    return False


def overtaken(stack: Stack) -> Recovery:
    """A worker stalls beyond its claim. Others finish its upload and a later one, and then it goes on."""
    project, database = Project(stack), stack.database
    assert isinstance(database, PostgresDatabase)
    with database.holding("LOCK lineage_project"):
        first = project.upload("bb")
        port = database.waiter("lineage_project", """query LIKE '%WHERE%"lineage_project"."name" =%'""")
        worker = stack.holder(port)
        member = worker.member_at(port)
        assert member
        member.suspend()
    # The worker's main process too, or it would hand tasks to the child that cannot run them.
    with frozen(member, psutil.Process(worker.popen.pid)):
        stalled, second = time.monotonic(), project.upload("cc")
        project.require_claimed(first)
        recovery = recover(stack, stalled, is_done=lambda: project.state(second) == "done")
        project.require_version("cc")

    def has_gone_on() -> bool:
        return f"Import {first} had already ended" in worker.log.read_text() or project.stored_version() != "cc"

    until(has_gone_on, "the stalled worker to end its import")
    project.require_done(first, "cc")
    return recovery
