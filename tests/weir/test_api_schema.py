import json
import re

import pytest
from django.core.management import call_command

from tests.weir.test_urls import routes


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    file = tmp_path_factory.mktemp("schema") / "schema.json"
    call_command("spectacular", "--validate", "--fail-on-warn", "--format=openapi-json", f"--file={file}")
    return json.loads(file.read_text())["paths"]


def test_the_schema_is_valid_and_has_every_route(paths):
    served = {route for route in routes() if route.startswith("/api/")} - {"/api/v1/schema"}
    assert {re.sub(r"{\w+}", "1", path) for path in paths} == served


def test_refusals_are_described(paths):
    answers = paths["/api/v1/changes/{id}/decisions"]["post"]["responses"]
    assert list(answers) == ["201", "400", "401", "403", "404", "406", "409", "413", "415", "429"]
    assert answers["409"]["content"]["application/json"]["schema"] == {"$ref": "#/components/schemas/Error"}
    assert "Retry-After" in answers["429"]["headers"]
    assert {"429", "503"} & paths["/api/v1/lineage"]["post"]["responses"].keys() == {"503"}


def test_a_read_that_can_conflict_says_so(paths, api, person):
    assert api(person("fay"), "get", f"tests?commit={'a' * 40}").status_code == 409
    assert "409" in paths["/api/v1/tests"]["get"]["responses"]


def test_an_export_as_json_is_an_object(paths):
    content = paths["/api/v1/exports/metadata"]["get"]["responses"]["200"]["content"]
    assert (content["application/json"]["schema"]["type"], content["text/csv"]["schema"]["type"]) == (
        "object",
        "string",
    )
