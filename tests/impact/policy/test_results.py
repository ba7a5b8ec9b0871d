import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.template.loader import render_to_string

from accounts.errors import BadInput, Conflict, Forbidden
from impact import notifications
from impact.actions import decisions, results
from impact.actions.results import Statement
from impact.gate.standing import standing
from impact.models import ChangeRequest
from impact.testing.ledger import Ledger
from impact.testing.reports import read_report
from tests.inputs import file, import_dbt, import_metadata, node
from tests.runs import dataset, event, send

COMMIT = "c0ffee1234567890"
QUALITY = "data_quality_regression"
NOW = results.Tested()
FIGURES = Statement("metric_comparison", ["revenue"], "passed", before="1000", after="2000.50", measure="March")


def detected(request):
    ChangeRequest.objects.filter(pk=request.pk).update(patch={}, commit=COMMIT)
    request.refresh_from_db()
    return request


def pushed(shop, request, *changes, **fields):
    """Stands in for a push, as a detected request cannot be edited."""
    ChangeRequest.objects.filter(pk=request.pk).update(patch=None)
    return detected(shop.edit(request, *changes, **fields))


@pytest.fixture
def change(shop):
    return detected(shop.propose("drop orders.amount"))


def junit(*cases):
    """Each is "NAME [failure|error|skipped]"."""
    parts = (each.partition(" ") for each in cases)
    body = "".join(f'<testcase name="{name}">{tag and f"<{tag}/>"}</testcase>' for name, _, tag in parts)
    return file("junit.xml", f"<testsuites><testsuite>{body}</testsuite></testsuites>")


def compared(*cases):
    """Each is "NAME BEFORE AFTER [failure]", of revenue."""
    body = ""
    for name, before, after, *tags in map(str.split, cases):
        said = {"asset": "revenue", "before": before, "after": after}
        listed = "".join(f'<property name="weir.{key}" value="{value}"/>' for key, value in said.items())
        marks = "".join(f"<{tag}/>" for tag in tags)
        body += f'<testcase name="{name}"><properties>{listed}</properties>{marks}</testcase>'
    return file("junit.xml", f"<testsuite>{body}</testsuite>")


def shown(request):
    [entry] = Ledger(request).comparisons(set(), "")
    return f"{entry.figures['before']} {entry.figures['after']}"


def run_results(statuses, **args):
    listed = [{"unique_id": name, "status": status} for name, status in statuses.items()]
    return file("run_results.json", json.dumps({"args": {"which": "build"} | args, "results": listed}))


def status(request, label="revenue", kind=QUALITY):
    request.refresh_from_db()
    [entry] = (each for each in Ledger(request).entries.values() if (each.subject.label, each.kind) == (label, kind))
    return entry.status


def test_a_missing_test_holds_a_detected_request_until_it_passes(shop, change, browse):
    shop.new_mail()
    shop.approve_all(change)
    assert standing(change) == (False, "Waiting for the data quality regression test of revenue.")
    assert (change.state, shop.newly_mailed()) == ("in_review", ["author"])
    assert "the data quality regression test of revenue" in browse(shop.author).get(change.get_absolute_url()).text
    results.report(shop.author, change, junit("test_revenue"), results.Tested(COMMIT[:8], link="https://ci.example/1"))
    assert (status(change), change.state) == ("passed", "approved")
    record = change.records.get()
    [test] = (each for each in json.loads(record.document)["required_tests"] if each["required"])
    assert (test["result"], test["results"][0]["evidence"]["commit"]) == ("passed", COMMIT)
    assert "https://ci.example/1" in browse(shop.author).get(record.get_absolute_url()).text


def test_a_proposal_by_hand_is_held_only_by_a_failure(shop):
    first, second = shop.propose("drop orders.amount"), shop.propose("redefine orders.amount")
    results.report(shop.author, second, junit("test_revenue failure"), NOW)
    shop.approve_all(first)
    shop.approve_all(second)
    assert (first.state, second.state) == ("approved", "in_review")
    with pytest.raises(Conflict, match="approved"):
        results.report(shop.author, first, junit("test_revenue failure"), NOW)


@pytest.mark.parametrize(
    ("cases", "expected"),
    [
        (["test_total[revenue]"], "passed"),
        (["test_revenue_tax", "test_sales"], "missing"),
        (["test_revenue skipped"], "missing"),
        (["test_a[revenue]", "test_b[revenue] skipped"], "missing"),
        (["test_revenue", "test_revenue error", "test_revenue"], "failed"),
    ],
)
def test_junit_passes_only_what_it_covers(shop, change, cases, expected):
    results.report(shop.author, change, junit(*cases), NOW)
    assert status(change) == expected


def test_a_failure_stands_until_that_very_check_passes(shop, change):
    for case in ("test_a[revenue] failure", "test_b[revenue]", "test_a[revenue] skipped"):
        results.report(shop.author, change, junit(case), NOW)
        assert status(change) == "failed"
    for user in (shop.author, shop.finance):
        with pytest.raises(Forbidden, match="failed in a report"):
            results.record(user, change, Statement(QUALITY, ["revenue"], "passed", "Looks fine"), NOW)
    results.report(shop.author, change, junit("test_a[revenue]"), NOW)
    assert status(change) == "passed"


def test_a_writer_cannot_pass_by_hand_what_failed_by_hand(shop, change):
    said = Statement(QUALITY, ["revenue"], "failed", "Totals differ")
    results.record(shop.finance, change, said, NOW)
    with pytest.raises(Forbidden):
        results.record(shop.author, change, said._replace(outcome="passed"), NOW)
    results.record(shop.finance, change, said._replace(outcome="passed"), NOW)
    assert status(change) == "passed"


def test_results_belong_to_the_revision_tested(shop, change):
    with pytest.raises(Conflict, match="is for commit 0123456"):
        results.report(shop.author, change, junit("test_revenue"), results.Tested("0123456"))
    results.report(shop.author, change, junit("test_revenue"), results.Tested(COMMIT))
    ChangeRequest.objects.update(commit="rebased0")
    assert status(change) == "passed"
    edited = pushed(shop, change, "redefine orders.amount")
    assert status(edited) == "missing"
    with pytest.raises(Conflict, match="edited since"):
        results.report(shop.author, edited, junit("test_revenue"), results.Tested(fingerprint=change.fingerprint[::-1]))


def test_only_an_owner_or_admin_who_is_no_writer_waives(shop, change):
    for user in (shop.author, shop.analytics):
        with pytest.raises(Forbidden):
            results.waive(user, change, QUALITY, [], "No time", NOW)
    with pytest.raises(BadInput, match="needs a reason"):
        results.waive(shop.finance, change, QUALITY, [], " ", NOW)
    results.waive(shop.admin, change, QUALITY, ["revenue"], "Checked at the close", NOW)
    assert status(change) == "waived"
    edited = pushed(shop, change, "drop orders.amount", title="Mine now", editor=shop.admin)
    assert status(edited) == "missing"


def test_an_approval_can_waive_missing_tests_but_a_later_failure_takes_it_back(shop, change, api):
    shop.decide(change, "Analytics", comment="Not mine to waive", waive_tests=True)
    shop.decide(change, "Source")
    digest = change.reviews.get(team__name="Finance").digest
    body = {"team": "Finance", "decision": "approve", "digest": digest, "waive_tests": True}
    assert api(shop.finance, "post", f"changes/{change.pk}/decisions", body).status_code == 400
    assert (status(change), shop.reviews(change)["Finance"]) == ("missing", "pending")
    api(shop.finance, "post", f"changes/{change.pk}/decisions", body | {"comment": "Reconciled"})
    assert (status(change), change.state) == ("waived", "approved")

    results.report(shop.author, change, junit("test_revenue failure"), NOW)
    shop.decide(change, "Finance", comment="Still fine", waive_tests=True)
    assert (status(change), standing(change).passes) == ("failed", False)
    results.waive(shop.finance, change, QUALITY, [], "A known flaw in the test", NOW)
    results.report(shop.author, change, junit("test_revenue failure"), NOW)
    assert (status(change), change.state, change.records.count()) == ("waived", "approved", 2)


def test_figures_lead_the_page_and_the_mail_whenever_they_arrive(shop, change, browse):
    sentence = "revenue (March) goes from 1,000 to 2,000.50, up 100.0%"
    shop.new_mail()
    results.record(shop.author, change, FIGURES, NOW)
    results.record(shop.author, change, FIGURES, NOW)
    [late] = shop.new_mail()
    assert (late.to, late.subject.startswith(sentence)) == ([shop.finance.email], True)
    page = browse(shop.finance).get(change.get_absolute_url()).text
    assert page.index(sentence) < page.index("This change breaks")
    notifications.ask(change, change.current_reviews().filter(team__name="Finance"))
    [asked] = shop.new_mail()
    assert asked.body.startswith(sentence)
    assert f"{sentence}.</h1>" in asked.alternatives[0][0]


def test_a_comparison_needs_figures_and_can_be_judged_by_a_tolerance(shop, change):
    for wrong in ({"before": "", "after": ""}, {"after": "NaN"}, {"after": "1e999999"}, {"before": "1,5"}):
        with pytest.raises(BadInput, match="figure"):
            results.record(shop.author, change, FIGURES._replace(**wrong), NOW)
    results.report(shop.author, change, junit("test_revenue"), NOW, kind="metric_comparison")
    assert status(change, kind="metric_comparison") == "missing"
    for after, expected in (("1010", "passed"), ("1011", "failed")):
        results.record(shop.author, change, FIGURES._replace(outcome="", after=after, tolerance="1"), NOW)
        assert status(change, kind="metric_comparison") == expected
    assert "the failed metric comparison test" in standing(change).summary


def test_junit_properties_name_the_asset_and_carry_figures(shop, change):
    said = {"asset": "revenue", "before": "4", "after": "3"}
    listed = "".join(f'<property name="weir.{name}" value="{value}"/>' for name, value in said.items())
    text = f'<testsuite><testcase name="x"><properties>{listed}</properties></testcase></testsuite>'
    results.report(shop.author, change, file("j.xml", text), NOW)
    assert [each.comparison for each in Ledger(change).comparisons(set(), "")] == [
        "revenue goes from 4 to 3, down 25.0%"
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY b "c">]><testsuite>&b;</testsuite>', "DOCTYPE"),
        ('<?xml version="1.0" encoding="nope"?><testsuite/>', "neither"),
        ("<testsuite><testcase", "neither"),
        ("", "neither"),
        ("<html/>", "not a JUnit"),
        ("<testsuite>" * 5000 + "</testsuite>" * 5000, "no test results"),
        ('{"nodes": {}}', "not a run_results"),
        ('{"args": {"which": "generate"}, "results": []}', "runs nothing"),
        ("[" * 100_000, "not JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_is_no_report_is_refused(content, message):
    with pytest.raises(BadInput, match=message):
        read_report(file("report", content))


BUILT, SUM, KEY = "model.shop.totals", "test.shop.positive", "test.shop.has_id"


@pytest.mark.parametrize(
    ("statuses", "args", "expected"),
    [
        ({BUILT: "success", SUM: "pass", KEY: "pass"}, {}, "passed"),
        ({BUILT: "success", SUM: "pass"}, {}, "passed"),
        ({BUILT: "success"}, {}, "missing"),
        ({KEY: "pass"}, {}, "missing"),
        ({SUM: "skipped", KEY: "pass"}, {}, "missing"),
        ({SUM: "warn"}, {}, "missing"),
        ({SUM: "pass"}, {"empty": True}, "missing"),
        ({SUM: "pass", KEY: "fail"}, {}, "failed"),
    ],
)
def test_dbt_passes_a_table_only_with_the_tests_that_the_change_reaches(shop, statuses, args, expected):
    import_dbt(
        node("lines", "SELECT 1 AS id, 2 AS price"),
        node("totals", "SELECT id, price * 2 AS gross FROM db.main.lines", ["lines"]),
        node("positive", "SELECT gross FROM db.main.totals WHERE gross < 0", ["totals"], "test"),
        node("has_id", "SELECT id FROM db.main.totals WHERE id IS NULL", ["totals"], "test"),
    )
    import_metadata("asset,owner,criticality\ntotals,Finance,financial_close")
    request = detected(shop.propose("redefine lines.price"))
    results.report(shop.author, request, run_results(statuses, **args), NOW)
    assert status(request, "totals") == expected
    results.report(shop.author, request, run_results({BUILT: "error"}), NOW)
    assert "the failed compile and deploy test of totals" in standing(request).summary


def test_assertions_count_only_from_runs_of_the_commit(shop, change):
    def run(success, revision, minutes):
        said = {"assertions": [{"assertion": "not_null", "column": "total", "success": success}]}
        tested = dataset("ci.pr_7.revenue", dataQualityAssertions=said)
        send(event("checks", [tested], revision=revision, minutes=minutes), environment="ci")
        results.collect_pending()
        return status(change)

    assert [run(True, "another", 1), run(False, COMMIT, 2), run(True, COMMIT, 3)] == ["missing", "failed", "passed"]
    results.collect_pending()
    assert change.results.count() == 2


def test_the_page_sends_waives_and_keeps_what_was_typed(shop, change, browse):
    url, client = f"/test-results?request={change.pk}", browse(shop.finance)
    upload = SimpleUploadedFile("junit.xml", junit("test_revenue failure").content + b" " * 3_000_000)
    assert "covers 1 asset" in client.post(url, {"action": "report", "file": upload}, follow=True).text
    refused = client.post(url, {"action": "record", "kind": QUALITY, "assets": "nope", "reason": "Long note"})
    assert (refused.status_code, "Long note" in refused.text) == (400, True)
    client.post(url, {"action": "waive", "kind": QUALITY, "assets": "revenue", "reason": "Known"})
    assert status(change) == "waived"


def test_a_writers_bare_word_passes_nothing(shop, change):
    said = Statement(QUALITY, ["revenue"], "passed", "Looks fine")
    with pytest.raises(BadInput, match="needs a link"):
        results.record(shop.author, change, said, NOW)
    results.record(shop.author, change, said, results.Tested(link="https://ci.example/1"))
    assert status(change) == "passed"


def test_a_waiver_does_not_cover_figures_that_came_after_it(shop, change):
    results.record(shop.author, change, FIGURES._replace(outcome="failed", after="1001"), NOW)
    results.waive(shop.finance, change, "metric_comparison", [], "Rounding", NOW)
    results.record(shop.author, change, FIGURES._replace(outcome="failed"), NOW)
    assert status(change, kind="metric_comparison") == "failed"


def test_the_tests_of_an_older_record_are_still_shown():
    listed = [{"kind": "api_contract", "assets": ["orders_api"], "result": None}]
    assert "orders_api" in render_to_string("impact/tests.html", {"tests": listed})


def test_a_dbt_warning_does_not_clear_a_failure(shop):
    import_dbt(
        node("lines", "SELECT 1 AS id, 2 AS price"),
        node("totals", "SELECT id, price * 2 AS gross FROM db.main.lines", ["lines"]),
        node("positive", "SELECT gross FROM db.main.totals WHERE gross < 0", ["totals"], "test"),
        node("has_id", "SELECT id FROM db.main.totals WHERE id IS NULL", ["totals"], "test"),
    )
    import_metadata("asset,owner,criticality\ntotals,Finance,financial_close")
    request = detected(shop.propose("redefine lines.price"))
    for said, expected in (("fail", "failed"), ("warn", "failed"), ("pass", "passed")):
        results.report(shop.author, request, run_results({SUM: said, KEY: "pass"}), NOW)
        assert status(request, "totals") == expected


def test_a_warning_does_not_hide_a_failed_assertion_that_is_read_with_it(shop, change):
    for minutes, severity in enumerate(("error", "warn")):
        said = [
            {"assertion": "not_null", "success": False, "severity": severity},
            {"assertion": "unique", "success": True},
        ]
        tested = dataset("ci.pr_7.revenue", dataQualityAssertions={"assertions": said})
        send(event("checks", [tested], revision=COMMIT, minutes=minutes), environment="ci")
    results.collect_pending()
    assert status(change) == "failed"


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("cases", "expected"),
    [
        (["a 9000 9900", "b 10 4", "c 5 5"], "10 4"),
        (["a 100 101 failure", "b 100 200", "c 100 103 failure"], "100 103"),
        (["a 0 0", "b 0 1", "c 1 9"], "0 1"),
        (["a 1 1", "a 1 2"], "1 2"),
    ],
)
def test_the_gravest_of_several_comparisons_is_shown(shop, change, cases, expected, step):
    results.report(shop.author, change, compared(*cases[::step]), NOW)
    assert shown(change) == expected


def test_figures_stand_until_that_very_comparison_has_others(shop, change):
    for cases, expected in (
        (["a 10 20", "b 10 15", "c 10 10"], "10 20"),
        (["c 11 11"], "10 20"),
        (["a 10 10"], "10 15"),
    ):
        results.report(shop.author, change, compared(*cases), NOW)
        assert shown(change) == expected


def test_several_comparisons_sent_again_keep_their_waiver_and_add_nothing(shop, change):
    cases = ["a 10 20 failure", "b 10 15 failure", "c 10 10"]
    results.report(shop.author, change, compared(*cases), NOW)
    results.waive(shop.finance, change, "metric_comparison", [], "Expected", NOW)
    stored = change.results.count()
    results.report(shop.author, change, compared(*cases[::-1]), NOW)
    assert (status(change, kind="metric_comparison"), change.results.count()) == ("waived", stored)


def approved_on(shop, request, *cases):
    results.report(shop.author, request, junit("test_revenue"), NOW)
    if cases:
        results.report(shop.author, request, compared(*cases), NOW)
    shop.approve_all(request)
    assert request.state == "approved"
    shop.new_mail()


def after(shop, request, *cases):
    """The teams that have to decide, once these comparisons are in."""
    results.report(shop.author, request, compared(*cases), NOW)
    return [team for team, state in shop.reviews(shop.settled(request)).items() if state == "pending"]


def test_other_figures_ask_that_team_again(shop, change, api, browse):
    approved_on(shop, change, "a 1000 1000")
    digests = set(change.reviews.values_list("digest"))
    assert (after(shop, change, "a 1000 2000"), standing(change)) == (["Finance"], (False, "Waiting for Finance."))
    [asked] = shop.new_mail()
    assert (asked.to, asked.subject.startswith("Your decision")) == ([shop.finance.email], True)
    assert asked.body.startswith("revenue goes from 1,000 to 2,000")
    [item] = api(shop.finance, "get", f"changes/{change.pk}").json()["reviews"][1]["moved"]["items"]
    assert (item["what"], item["how"], item["was"]) == ("figures", "different", "revenue stays at 1,000")
    assert "It was: revenue stays at 1,000" in browse(shop.finance).get(change.get_absolute_url()).text
    shop.decide(change, "Finance")
    assert (after(shop, change, "a 1100 2210"), change.state, change.records.count()) == ([], "approved", 2)
    assert set(change.reviews.values_list("digest")) == digests


@pytest.mark.parametrize(
    ("seen", "later", "reopens"),
    [
        ([], "a 100 200", True),
        ([], "a 1000 1001", False),
        (["a 100 120"], "a 200 241", False),
        (["a 100 120"], "a 100 80", True),
        (["a 100 120"], "a 100 100", True),
        (["a 100 120"], "renamed 100 120", False),
        (["a 100 120"], "b 100 100", False),
        (["a 100 300", "b 100 100"], "b 100 150", True),
        (["a 0 100"], "a 0 101", False),
        (["a 0 100"], "a 0 900", True),
        (["a 0 100"], "a 50 100", True),
        (["a 0 0"], "a 0 5", True),
    ],
)
def test_only_a_materially_different_move_reopens(shop, change, seen, later, reopens):
    approved_on(shop, change, *seen)
    assert after(shop, change, later) == ["Finance"] * reopens


def test_small_steps_add_up_from_what_was_approved(shop, change):
    approved_on(shop, change, "a 1000 1000")
    assert [after(shop, change, f"a 1000 {each}") for each in (1007, 1014)] == [[], ["Finance"]]


def test_an_approval_that_outlasts_a_push_keeps_the_figures_it_was_given_on(shop, change):
    results.report(shop.author, change, compared("a 100 200"), NOW)
    shop.decide(change, "Finance")
    change = pushed(shop, change, "drop orders.amount", "drop orders.note")
    assert "Finance" not in after(shop, change, "a 100 200")
    assert "Finance" in after(shop, change, "a 100 300")


def test_of_two_approvals_only_that_on_other_figures_falls(shop, set_policy, person):
    set_policy("financial_close", approvals=2)
    fay, request = person("fay", "Finance"), shop.propose("drop orders.amount")
    shop.decide(request, "Finance")
    after(shop, request, "a 1000 1008")
    shop.decide(request, "Finance", by=fay)
    assert "Finance" in after(shop, request, "a 1000 1016")
    assert [each.user for each in request.reviews.get(team__name="Finance").standing_approvals()] == [fay]


def test_figures_undo_neither_a_block_nor_an_override(shop, change):
    shop.decide(change, "Finance", "block", comment="No")
    after(shop, change, "a 1 2")
    assert shop.reviews(change)["Finance"] == "blocked"
    shop.decide(change, "Finance")
    decisions.override(shop.admin, change, "Urgent")
    assert ("Finance" in after(shop, change, "a 1 3"), change.state) == (False, "overridden")


def from_pytest(classname, name, tag=""):
    case = f'<testcase classname="{classname}" name="{name}">{tag and f"<{tag}/>"}</testcase>'
    return file("junit.xml", f'<testsuites><testsuite name="pytest">{case}</testsuite></testsuites>')


@pytest.mark.parametrize(
    ("first", "later", "expected"),
    [
        ("error", ("tests.test_revenue", "test_total"), "passed"),
        ("skipped", ("tests.test_revenue", "test_total"), "passed"),
        ("error", ("tests.test_revenue.TestMarch", "test_total[revenue]"), "passed"),
        ("error", ("tests.test_revenue", "test_total", "failure"), "failed"),
        ("error", ("tests.test_revenue", "test_total", "skipped"), "missing"),
        ("error", ("tests.test_revenue.TestMarch", "test_names_no_asset"), "missing"),
        ("error", ("tests.test_revenue_tax", "test_total[revenue]"), "failed"),
    ],
)
def test_a_collection_error_ends_once_that_module_is_collected(shop, change, first, later, expected):
    results.report(shop.author, change, from_pytest("", "tests.test_revenue", first), NOW)
    assert status(change) == ("failed" if first == "error" else "missing")
    results.report(shop.author, change, from_pytest(*later), NOW)
    assert status(change) == expected
    results.report(shop.author, change, from_pytest("", "tests.test_revenue", "error"), NOW)
    assert status(change) == "failed"


def test_unchanged_figures_are_mailed_once(shop, change):
    def mailed(request, *cases):
        shop.new_mail()
        results.report(shop.author, request, compared(*cases), NOW)
        return shop.newly_mailed()

    assert mailed(change, "a 100 200", "b 5 5") == ["finance"]
    assert mailed(change, "b 5 5", "a 100 200") == mailed(change, "b 5 5") == []
    assert mailed(change, "a 100.0 200.00") == []
    change = pushed(shop, change, "drop orders.amount", "drop orders.note")
    assert mailed(change, "a 100 200") == []
    assert mailed(change, "a 100 300") == ["finance"]
    assert mailed(change, "a 100 300 failure") == ["finance"]


def test_a_waiver_covers_its_figures_in_another_spelling(shop, change):
    results.report(shop.author, change, compared("a 100 200 failure"), NOW)
    results.waive(shop.finance, change, "metric_comparison", [], "Expected", NOW)
    results.report(shop.author, change, compared("a 100.0 200.0 failure"), NOW)
    assert status(change, kind="metric_comparison") == "waived"
