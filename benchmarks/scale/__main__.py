"""Weir on a large company's graph. It uses WEIR_HOME and DATABASE_URL, and builds the graph if they are empty."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable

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
    found = sorted(pages.measure(listed, rounds), key=lambda each: -each.p95)
    slow = [each for each in found if each.p95 > _TARGET_SECONDS]
    print(f"{len(found) - len(slow)} of {len(found)} addresses answer within {_TARGET_SECONDS} s at p95.")
    print("      p95    first  processor  queries")
    for each in found:
        print(f"  {each.p95:7.3f}  {each.first:7.3f}  {each.processor:9.3f}  {each.queries:7}  {each.address}")


def _pages_and_a_large_request(tables: int, rounds: int, only: list[str]) -> None:
    def wanted(addresses: Iterable[str]) -> list[str]:
        return [each for each in addresses if not only or any(text in each for text in only)]

    listed = wanted(pages.addresses(company.name(company.subtree_of(tables, 341))))
    if not (of_request := wanted(pages.OF_A_REQUEST)):
        _pages(listed, rounds)
        return
    began = time.perf_counter()
    large = deciding.proposed(company.name(company.subtree_of(tables, 5001)))
    print(f"A request with {len(large.assessment['findings']):,} findings: {time.perf_counter() - began:.1f} s to file")
    print(f"  and {deciding.decide(large, 'approve'):.1f} s for a decision.")
    _pages([*listed, *(each.format(large.pk) for each in of_request)], rounds)
    deciding.withdraw(large)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=20, help="Requests for each page; fewer for slow ones.")
    parser.add_argument("--only", action="append", metavar="TEXT", help="Time only addresses that hold it. Repeatable.")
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
    if options.only:
        _pages_and_a_large_request(tables, options.rounds, options.only)
        return
    _impact(tables, 341, 5)
    _impact(tables, tables, 5)
    _pages_and_a_large_request(tables, options.rounds, [])

    small = deciding.proposed(company.name(tables // 5))
    seconds = deciding.during_an_import(small, tables)
    print(f"{len(seconds)} decisions during an import, none refused; the slowest took {max(seconds):.1f} s.")
    deciding.withdraw(small)


if __name__ == "__main__":
    main()
