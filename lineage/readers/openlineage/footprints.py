"""The part of a run's story that decides its edges, without all that differs from night to night."""

import re
from typing import Any

from lineage.identity.spelling import dialect_in
from lineage.readers.openlineage import facets
from lineage.readers.openlineage.facts import is_dropped
from lineage.readers.openlineage.own_facets import WeirLineageJobFacet
from lineage.readers.openlineage.stories import Story, datasets_in, digest, job_type, standing

_OF_A_DATASET = ("schema", "symlinks", "columnLineage", "lineage")
_QUOTED_OR_COMMENT = re.compile(r"('[^']*')|/\*.*?\*/|--[^\n]*", re.S)
_RUN_STAMP = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?"
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?<!\d)20\d\d[01]\d[0-3]\d(?:T?\d{6})?(?!\d)"
)


def without_run_stamps(sql: str) -> str:
    """Schedulers write the day or the run's id into a query's literals."""
    return _QUOTED_OR_COMMENT.sub(lambda match: _RUN_STAMP.sub("…", match[0]), sql)


def code_of(story: Story) -> tuple[str, str]:
    """A digest of the run's code, empty if it tells none; and its revision."""
    job = standing(story["job"])
    sql, source, place = facets.Sql.among(job), facets.SourceCode.among(job), facets.CodeLocation.among(job)
    words = sql and _QUOTED_OR_COMMENT.sub(lambda match: match[1] or " ", without_run_stamps(sql.query)).split()
    parts = [words, source and source.sourceCode, place and place.version]
    return digest(parts) if any(parts) else "", place.version[:200] if place else ""


def footprint_of(story: Story, is_whole: bool) -> dict[str, Any] | None:
    job = standing(story["job"])
    kind, sql = job_type(job), facets.Sql.among(job)
    # dbt reports each statement that it sends, though its model's own event says all that matters.
    if kind.integration.upper() == "DBT" and kind.jobType.upper() in ("TEST", "SQL"):
        return None
    inputs, outputs = datasets_in(story, "inputs"), datasets_in(story, "outputs")
    # Its own facet says it all, and its SQL is not analysed again.
    exported = {"exported": job[WeirLineageJobFacet.KEY], "sql": ""} if WeirLineageJobFacet.KEY in job else {}
    outputs = [each for each in outputs if not is_dropped(each[2])]
    only_checks = not outputs and any(facets.Assertions.among(its) for *_, its in inputs)
    if (
        only_checks
        or (story["outputs"] and not outputs)
        or not (inputs or outputs or sql or "lineage" in job or exported)
    ):
        return None
    spoken = (dialect_in(namespace) for namespace, *_ in (*outputs, *inputs))
    engine = "spark" if kind.integration.upper() == "SPARK" else next(filter(None, spoken), "")
    return {
        "inputs": [[*name, {key: its[key] for key in _OF_A_DATASET if key in its}] for *name, its in inputs],
        "outputs": [[*name, {key: its[key] for key in _OF_A_DATASET if key in its}] for *name, its in outputs],
        "lineage": job.get("lineage"),
        "sql": without_run_stamps(sql.query) if sql else "",
        "dialects": [sql.dialect, engine] if sql else [],
        # A run that has yet to name its outputs is not taken for a consumer.
        "consumes": not outputs and is_whole,
        "query_shapes_output": (kind.integration.upper(), kind.jobType.upper()) == ("DBT", "MODEL"),
        "schemas_are_partial": kind.integration.upper() == "DBT",
    } | exported
