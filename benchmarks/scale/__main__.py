"""Weir on a large company's graph. It uses WEIR_HOME and DATABASE_URL, and builds the graph if they are empty."""

import argparse
import json
import os
import subprocess
import sys
import time

from benchmarks.scale import company, deciding, pages
from weir.cli.startup import open_database

_TARGET_SECONDS = 0.3


def _impact(tables: int, reaching: int, rounds: int) -> None:
    table = company.name(company.subtree_of(tables, reaching))
    command = [sys.executable, "-m", "benchmarks.scale.impact", table, str(rounds)]
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    print(
        f"Impact on {found['columns']:,} columns of {found['tables']:,} tables: {found['seconds']:.2f} s, "
        f"{found['megabytes']:,.0f} MB, {found['seconds'] / found['bare']:.0f} times the query's {found['bare']:.3f} s"
    )


def _pages(listed: list[str], rounds: int) -> None:
    found = sorted(pages.measure(listed, rounds), key=lambda each: -each[1])
    slow = [each for each in found if each[1] > _TARGET_SECONDS]
    print(f"{len(found) - len(slow)} of {len(found)} addresses answer within {_TARGET_SECONDS} s at p95.")
    for address, seconds, queries in found:
        print(f"  {seconds:7.3f} s {queries:4} queries  {address}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=20, help="Requests for each page; fewer for slow ones.")
    options = parser.parse_args()
    if not os.environ.get("WEIR_HOME"):
        parser.error("Set WEIR_HOME to a scratch folder.")
    open_database()
    from django.db import connection

    from lineage.models import Asset, Edge, Project

    if not Asset.objects.exists():
        company.build(options.tables)
    elif not Project.objects.filter(name="part0").exists():
        parser.error("This database holds another graph.")
    tables, current = Asset.objects.count(), Edge.objects.filter(valid_to=None).count()
    print(f"{connection.vendor}: {tables:,} tables, {current:,} current edges of {Edge.objects.count():,}.")
    _impact(tables, 341, 5)
    _impact(tables, tables, 1)

    began = time.perf_counter()
    large = deciding.proposed(company.name(company.subtree_of(tables, 5001)))
    print(f"A request with {len(large.assessment['findings']):,} findings: {time.perf_counter() - began:.1f} s to file")
    print(f"  and {deciding.decide(large, 'approve'):.1f} s for a decision.")
    _pages(pages.addresses(company.name(company.subtree_of(tables, 341)), large.pk), options.rounds)
    deciding.withdraw(large)

    small = deciding.proposed(company.name(tables // 5))
    seconds = deciding.during_an_import(small, tables)
    print(f"{len(seconds)} decisions during an import, none refused; the slowest took {max(seconds):.1f} s.")
    deciding.withdraw(small)


if __name__ == "__main__":
    main()
