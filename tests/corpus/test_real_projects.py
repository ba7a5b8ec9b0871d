import json
import shlex

import pytest

from lineage.actions.imports import import_files
from lineage.import_options import ImportOptions, Reader
from lineage.readers.files import dbt_files


@pytest.mark.parametrize("project", ["sql/tpcds", "dbt/jaffle_duckdb", "dbt/finance_ephemeral_duckdb"])
def test_dropping_a_column_breaks_exactly_what_duckdb_says(corpus, weir, project):
    truth = json.loads((corpus / project / "drop-truth.json").read_text())
    reader = project.split("/")[0]
    weir.run("import", reader, corpus / project, "--dialect", "duckdb")
    lines = weir.write("drops.txt", "\n".join(f"drop {shlex.quote(column)}" for column in truth["drops"]))
    answers = map(json.loads, weir.run("impact", "--each", lines).stdout.splitlines())
    for (column, expected), answer in zip(truth["drops"].items(), answers, strict=True):
        breaks = [
            finding
            for finding in answer["findings"]
            # DuckDB sees only the SELECT, not a snapshot's configuration.
            if finding["effect"] == "breaks" and "its configuration uses" not in finding["why"]
        ]
        found = {model for model in truth["models"] for each in breaks if f".{each['asset']}".endswith(f".{model}")}
        assert found == set(expected), column


@pytest.mark.django_db
def test_every_dbt_project_imports_without_a_parse_gap(corpus):
    manifests = sorted(corpus.glob("dbt/**/manifest.json"))
    assert manifests
    for number, path in enumerate(manifests):
        report = import_files(None, Reader.DBT, dbt_files(path), ImportOptions(environment=f"set{number}"))
        assert report["edges"], path
        assert not {group["reason"] for group in report["unresolved"]} & {"parse_failure", "unsupported_sql"}, path
