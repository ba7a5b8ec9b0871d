"""An analyser process. It parses each script once, and keeps the trees until their steps have been analysed."""

import faulthandler
import gc
import os
import pickle
import signal
import sys
from dataclasses import dataclass, field
from itertools import count

from lineage.sql.analyser import analyse
from lineage.sql.dialects import find_dialect
from lineage.sql.jobs import AnalysisJob, Answer, GistJob, Job, Outlined, OutlineJob, Text, unpack
from lineage.sql.outline import Gist, Purpose, Reference, Table
from lineage.sql.script.session import Script, Step, gists, read_script
from lineage.sql.surroundings.reading import ScriptReader

# Trees take over a hundred times the memory of their text. Past this much, scripts are parsed again when needed.
_MAX_HELD_CHARACTERS = 3_000_000
_NOT_ANALYSED = (Purpose.DEFINE, Purpose.ALTER)


@dataclass
class Worker:
    waiting: dict[Text, dict[int | None, Step]] = field(default_factory=dict)
    held: int = 0

    def handle(self, job: Job | None) -> Outlined | Answer | list[Gist] | None:
        if job is None:
            self.waiting, self.held = {}, 0
            return None
        if isinstance(job, GistJob):
            return gists(job.text.sql, find_dialect(job.text.dialect))
        if isinstance(job, OutlineJob):
            script = self._read(job.text)
            self.held += len(job.text.sql)
            if self.held > _MAX_HELD_CHARACTERS or not self.waiting[job.text]:
                del self.waiting[job.text]
            dialect = find_dialect(job.text.dialect)
            steps = [step.outline(dialect) for step in script.steps]
            reader = ScriptReader(script, steps, job.text.sql, dialect)
            notes = tuple(reader.notes())
            units = tuple(reader.units(notes)) if job.with_units else ()
            return Outlined(steps, script.routines, script.statements, notes, units)
        if job.step not in self.waiting.get(job.text, ()):
            self._read(job.text, as_model=job.step is None)
        return self._analyse(job) if job.step in self.waiting[job.text] else Answer(None)

    def _read(self, text: Text, as_model: bool = False) -> Script:
        script = read_script(text.sql, find_dialect(text.dialect, text.own_functions))
        steps = {at: step for at, step in enumerate(script.steps) if step.plan.purpose not in _NOT_ANALYSED}
        if as_model:
            is_query = len(steps) == 1 and script.steps[-1].plan.purpose in (Purpose.QUERY, Purpose.OPAQUE)
            self.waiting[text] = {None: script.steps[-1]} if is_query else {}
        else:
            self.waiting[text] = dict(steps.items())
        return script

    def _analyse(self, job: AnalysisJob) -> Answer:
        asked: dict[Reference, None] = {}

        def lookup(reference: Reference) -> Table:
            asked[reference] = None
            return unpack(job.tables[reference]) if reference in job.tables else Table(".".join(reference.parts))

        steps = self.waiting[job.text]
        analysis = analyse(
            steps[job.step],
            job.subject,
            find_dialect(job.text.dialect, job.text.own_functions),
            lookup,
            job.tables.keys(),
        )
        if not asked.keys() <= job.tables.keys():
            return Answer(None, tuple(asked))
        del steps[job.step]
        if not steps:
            del self.waiting[job.text]
        return Answer(analysis, tuple(asked))


def _oldest_generation(job: object, number: int) -> int:
    return 2 if job is None or number % 1000 == 0 else 0


def main() -> None:
    # Ctrl-C is the parent's to handle. This process ends when its input does.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The parser takes about twenty frames for each level of brackets.
    sys.setrecursionlimit(4000)
    gc.freeze()
    # Trees are full of cycles. Collecting them between jobs spares looking through each while it is in use.
    gc.disable()
    jobs = count(1)
    worker, silence = Worker(), os.open(os.devnull, os.O_WRONLY)
    sys.stdout.buffer.write(b"!")
    sys.stdout.buffer.flush()
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        seconds, job = pickle.load(sys.stdin.buffer)
        # This stops even compiled code that never returns to Python.
        faulthandler.dump_traceback_later(seconds, exit=True, file=silence)
        answer = worker.handle(job)
        faulthandler.cancel_dump_traceback_later()
        sys.stdout.buffer.write(pickle.dumps(answer, pickle.HIGHEST_PROTOCOL))
        sys.stdout.buffer.flush()
        gc.collect(_oldest_generation(job, next(jobs)))


if __name__ == "__main__":
    main()
