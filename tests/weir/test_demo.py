import pytest

from accounts.errors import Conflict
from accounts.models import Message
from impact.models import ChangeRequest
from lineage.store.graph import StoredGraph
from tests.inputs import assessed
from weir.demo.company import load_company

pytestmark = pytest.mark.django_db


def test_the_grain_change_reaches_revenue_and_the_regulator_comes_first():
    load_company()
    load_company()
    request = ChangeRequest.objects.get()
    findings = {finding["asset"]: finding for finding in request.assessment["findings"]}
    assert next(iter(findings.values()))["criticality"] == "regulatory_reporting"
    assert findings["revenue"]["why"].startswith("Revenue may be counted twice: its SUM(net_amount)")
    asked = {review.team.name for review in request.current_reviews()}
    assert asked == {"ERP", "Analytics engineering", "Finance", "Compliance", "Data science"}
    assert (request.state, Message.objects.count()) == ("in_review", len(asked))


def test_a_new_status_code_travels_from_the_crm_to_the_ai_model_and_beyond():
    load_company()
    findings = assessed(StoredGraph(), "recode crm.customer.customer_status A,P,C,S")["findings"]
    offers = next(each for each in findings if each["asset"] == "retention_offers")
    kinds = [hop["target_kind"] for hop in offers["path"]]
    assert kinds == ["dataset", "dataset", "data_product", "ai_feature", "ai_model", "export"]
    assert "'S' will fall to ELSE 'closed'" in offers["why"]
    assert StoredGraph().gaps() == []


def test_it_keeps_out_of_a_database_in_use(person):
    person("fay")
    with pytest.raises(Conflict, match="in use"):
        load_company()


@pytest.mark.parametrize(
    ("is_demo", "address", "status"), [(True, "127.0.0.1", 302), (True, "192.0.2.1", 404), (False, "127.0.0.1", 404)]
)
def test_one_click_sign_in_needs_demo_mode_and_loopback(client, settings, is_demo, address, status):
    load_company()
    settings.WEIR_DEMO = is_demo
    assert client.post("/demo/sign-in", {"email": "ada@fernhill.example"}, REMOTE_ADDR=address).status_code == status
