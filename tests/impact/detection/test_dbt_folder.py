"""What a manifest leaves out and the project's folder tells: variables and large seeds."""

import pytest

from impact.detection import inputs
from impact.detection.detect import assess_alone
from tests.impact.detection.test_dbt import project
from tests.impact.detection.test_sql import changes
from tests.inputs import manifest, node

READS_A_VARIABLE = {"raw_code": "select id, amount * {{ var('rate') }} as amount from {{ ref('orders') }}"}
UNCOMPILED = READS_A_VARIABLE | {"compiled_code": None}
LARGE = node("codes", kind="seed", checksum={"name": "path", "checksum": "seeds/codes.csv"})
UNKNOWN = ["redefine (unknown)"]


@pytest.fixture
def build(tmp_path_factory):
    def written(nodes, variables=None, seed=None, folder="target", **metadata):
        root = tmp_path_factory.mktemp("project")
        (root / folder).mkdir()
        (root / folder / "manifest.json").write_bytes(manifest(*nodes, **metadata).content)
        if variables is not None:
            (root / "dbt_project.yml").write_text(f"name: shop\nvars: {variables}")
        if seed is not None:
            (root / "seeds").mkdir()
            (root / "seeds" / "codes.csv").write_text(seed)
        return inputs.load(root / folder)

    return written


def found(base, head):
    return changes(assess_alone(base, head, ""))


@pytest.mark.parametrize("sides", [(UNCOMPILED, READS_A_VARIABLE), (READS_A_VARIABLE, UNCOMPILED), (UNCOMPILED,) * 2])
def test_an_uncompiled_model_is_the_same_only_if_its_variables_are_known_to_be(build, sides):
    base, head = (project(sales=each) for each in sides)
    assert found(build(base, "{rate: 1, other: 1}"), build(head, "{rate: 1, other: 2}")) == []
    assert found(build(base, "{rate: 1}"), build(head, "{rate: 2}")) == UNKNOWN
    assert found(build(base, "{shop: {rate: 1}}"), build(head, "{shop: {rate: 2}}")) == UNKNOWN
    assert found(build(base, invocation_id="a"), build(head, "{rate: 1}", invocation_id="b")) == UNKNOWN


def test_one_run_agrees_with_itself_and_compiled_sql_needs_no_folder(build):
    assert found(*(build(project(sales=UNCOMPILED), invocation_id="a") for _ in range(2))) == []
    assert found(*(build(project(sales=READS_A_VARIABLE), invocation_id=each) for each in "ab")) == []


def test_a_build_that_is_only_kept_in_the_project_does_not_take_its_variables(build):
    base = build(project(sales=UNCOMPILED), "{rate: 2}", folder="prod-artifacts")
    assert found(base, build(project(sales=READS_A_VARIABLE), "{rate: 2}")) == UNKNOWN


def test_a_large_seed_is_compared_by_its_file(build):
    assert found(build([LARGE], "{}", "a\n1"), build([LARGE], "{}", "a\n1")) == []
    assert found(build([LARGE], "{}", "a\n1"), build([LARGE], "{}", "a\n2")) == ["redefine (content)"]


def test_a_large_seed_without_its_file_is_named(build):
    with_file = build([LARGE], "{}", "a\n1")
    assert inputs.uncompared_seeds(build([LARGE]), with_file) == ["seeds/codes.csv"]
    assert inputs.uncompared_seeds(with_file, with_file) == []


def test_a_seed_that_grows_large_has_changed(build):
    small = LARGE | {"checksum": {"name": "sha256", "checksum": "ab"}}
    assert found(build([small]), build([LARGE])) == ["redefine (content)"]
