"""`weir conflicts` and `weir coverage`."""

from typing import Annotated, Any

from typer import Option

from lineage.vocabulary import in_words
from lineage.wording import counted
from weir.cli import printing
from weir.cli.options import Env, Json
from weir.cli.startup import open_database


def conflicts(
    env: Env = "prod",
    everything: Annotated[bool, Option("--all", help="Also list those that a steward has accepted.")] = False,
    as_json: Json = False,
) -> None:
    """List where code, runs and curated edges disagree, gravest first."""
    open_database()
    from curation.queue.conflicts import ranked_conflicts
    from lineage.store.graph import StoredGraph, known_environment

    found = [each.to_json() for each in ranked_conflicts(StoredGraph(known_environment(env)))]
    if as_json:
        printing.emit(found)
        return
    shown = [each for each in found if everything or not each["accepted"]]
    printing.say(f"Conflicts in {env}:" if shown else f"There are no open conflicts in {env}.")
    for each in shown:
        printing.say(f"{each['headline']}: {each['source']['reference']} -> {each['target']['reference']}", 2)
        printing.say(f"{each['detail']} ({each['owner']}; {each['stake']})", 4)
        for side in each["evidence"]:
            printing.say(f"{side['evidence']}: {side['says']} {', '.join(side['processes'][:3])}", 6)
        printing.say(each["accepted"] or f"To mend: {each['remedy']}", 4)
    if hidden := len(found) - len(shown):
        printing.say(f"{hidden:,} accepted. List them with --all.")


def coverage(env: Env = "prod", as_json: Json = False) -> None:
    """Say how much of each critical consumer's upstream path is known column by column."""
    open_database()
    from curation.queue.coverage import Report
    from lineage.store.graph import StoredGraph, known_environment

    report = Report(StoredGraph(known_environment(env)))
    consumers, total = [report.described(path) for path in report.paths], report.total()
    sums = {"teams": report.teams(), "systems": report.systems()}
    if as_json:
        printing.emit({"total": total, **sums, "consumers": consumers})
        return
    if not consumers:
        printing.say(f"Nothing in {env} is rated critical. Rate assets with `weir rule add` or `weir import metadata`.")
        return
    printing.say(f"On the paths to {counted(len(consumers), 'critical consumer')} in {env}: {_known(total)}.")
    for name, rows in sums.items():
        printing.say(f"{name.title()}:")
        printing.table(((row["name"], _known(row)) for row in rows), 2)
    printing.say("Consumers:")
    for each in consumers:
        printing.say(f"{each['label']} ({in_words(each['criticality'])}, {each['owner']}): {_known(each)}", 2)
        for hop in each["weakest"]:
            source = hop["source"]["reference"] if hop["source"] else "unknown inputs"
            printing.say(f"{source} -> {hop['target']['reference']}: {hop['why']}. {hop['remedy']}", 4)
        if hidden := each["weak"] - len(each["weakest"]):
            printing.say(f"… and {hidden:,} more.", 4)


def _known(row: dict[str, Any]) -> str:
    if not row["hops"]:
        return "no known source"
    alone = f"; {counted(row['without_source'], 'consumer')} with no known source" if row.get("without_source") else ""
    return f"{row['columns']:,} of {counted(row['hops'], 'hop')} known by column{alone}"
