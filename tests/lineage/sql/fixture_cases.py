"""The cases in `cases/*.cases`.

    == dialect: name
    SQL
    -> target.column: source.column:step,step ...    every value edge; steps, where given, must be on the edge
    -> rows target: source.column ...                every rows edge into that target
    -> reads target: source ...                      every table that it reads
    -> grain target: column ...
    -> gaps: reason ...                              without this line there must be none

Names are compared in lower case.
"""

import re
from pathlib import Path
from typing import NamedTuple


class Case(NamedTuple):
    name: str
    dialect: str
    sql: str
    expected: dict


def _cases(path):
    for block in re.split(r"^== ", path.read_text(), flags=re.M)[1:]:
        heading, *lines = block.strip().split("\n")
        dialects, _, name = heading.partition(": ")
        claims = (f"{line[3:]} ".partition(": ") for line in lines if line.startswith("-> "))
        expected = {subject: items.split() for subject, _, items in claims}
        sql = "\n".join(line for line in lines if not line.startswith("-> "))
        for dialect in dialects.split():
            yield Case(f"{path.stem}: {name} ({dialect})", dialect, sql, expected)


CASES = [case for path in sorted(Path(__file__).with_name("cases").glob("*.cases")) for case in _cases(path)]
