"""How `weir import sql` grows with ten times the models, columns or CTEs. A one-table import is the baseline."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from measuring import WEIR, Measurement, empty_home, measured

Project = dict[str, str]


def table(width: int) -> Project:
    return {"s": f"CREATE TABLE s ({', '.join(f'c{n} int' for n in range(width))})"}


def step(source: str, width: int = 10) -> str:
    return f"SELECT {', '.join(f'c{n} + 1 AS c{n}' for n in range(width))} FROM {source} WHERE c0 > 0"


def models(count: int) -> Project:
    return table(10) | {f"m{n}": f"CREATE VIEW m{n} AS {step(f'm{n // 2}' if n else 's')}" for n in range(count)}


def columns(count: int) -> Project:
    return table(count) | {f"m{n}": f"CREATE VIEW m{n} AS {step('s', count)}" for n in range(10)}


def with_ctes(count: int, body: Callable[[str], str]) -> Project:
    chain = ", ".join(f"t{n + 1} AS ({body(f't{n}' if n else 's')})" for n in range(count))
    return table(10) | {f"m{n}": f"CREATE VIEW m{n} AS WITH {chain} SELECT * FROM t{count}" for n in range(10)}


def depth(count: int) -> Project:
    return with_ctes(count, step)


def doubling(count: int) -> Project:
    sums = ", ".join(f"a.c{n} + b.c{n} AS c{n}" for n in range(10))
    return with_ctes(count, lambda source: f"SELECT {sums} FROM {source} a JOIN {source} b ON a.c0 = b.c0")


def imported(project: Project) -> Measurement:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch) / "sql").mkdir()
        for name, sql in project.items():
            (folder / f"{name}.sql").write_text(sql)
        result = measured([WEIR, "import", "sql", folder, "--dialect", "postgres"], WEIR_HOME=empty_home(Path(scratch)))
    if "Not resolved" in result.output:
        raise SystemExit(result.output)
    return result


def main() -> None:
    baseline = imported(table(1))
    print(f"baseline: {baseline.seconds:.1f} s, {baseline.megabytes:.0f} MB")
    for name, project, size in (
        ("models", models, 1000),
        ("columns in each of 10 models", columns, 1000),
        ("CTEs in each of 10 models", depth, 200),
        ("CTEs that read the one before twice", doubling, 50),
    ):
        small, large = imported(project(size)), imported(project(10 * size))
        time, memory = ((large[at] - baseline[at]) / (small[at] - baseline[at]) for at in (0, 1))
        sizes = (
            f"{n:,}: {each.seconds:.1f} s, {each.megabytes:.0f} MB" for n, each in ((size, small), (10 * size, large))
        )
        print(f"{name:36} {'; '.join(sizes)}; above the baseline {time:.1f}x the time, {memory:.1f}x the memory")


if __name__ == "__main__":
    main()
