import re
from datetime import timedelta

import pytest
from django.core import mail
from django.utils import timezone

from accounts import outbox
from accounts.actions import credentials
from accounts.models import SignInLink, Token, User


def mailed_links(client, email, landing="/"):
    client.post("/sign-in", {"email": email, "link": "", "next": landing})
    outbox.deliver_pending()
    return [re.search(r"/sign-in/\S+", message.body)[0] for message in mail.outbox]


def test_a_first_run_says_how_to_make_an_admin(client, person):
    assert "weir user add" in client.get("/", follow=True).text
    person("ada", role="admin")
    assert "weir user add" not in client.get("/", follow=True).text


def test_by_password(client, person):
    credentials.set_password(None, person("fay"), "correct horse")
    assert "do not match" in client.post("/sign-in", {"email": "fay@example.com", "password": "wrong"}).text
    assert client.post("/sign-in", {"email": "FAY@example.com", "password": "correct horse"}).url == "/"


def test_a_link_works_once_only_by_post_and_lands_where_it_was_asked_for(client, person):
    person("fay")
    [link] = mailed_links(client, "Fay@example.com", "/gaps")
    client.get(link)
    assert client.get("/gaps").status_code == 302
    assert client.post(link).url == "/gaps"
    assert client.get("/gaps").status_code == 200
    assert client.post(link).status_code == 410


def test_an_old_link_is_dead(client, person):
    person("fay")
    [link] = mailed_links(client, "fay@example.com")
    SignInLink.objects.update(created_at=timezone.now() - timedelta(hours=2))
    assert client.post(link).status_code == 410


@pytest.mark.parametrize("landing", ["https://example.net", "//example.net", "/\\example.net"])
def test_a_link_never_lands_on_another_site(client, person, landing):
    person("fay")
    assert client.post(mailed_links(client, "fay@example.com", landing)[0]).url == "/"


def test_strangers_get_no_mail_and_nobody_is_flooded(client, person):
    person("fay")
    assert mailed_links(client, "nobody@example.com") == []
    assert len([mailed_links(client, "fay@example.com") for _ in range(9)][-1]) == 5


def test_a_token_is_shown_once_and_ends_with_its_holder(person, browse):
    client = browse(person("fay"))
    secret = client.post("/tokens", {"name": "CI"}).context["secret"]
    assert secret not in client.get("/tokens").text + str(Token.objects.values().get())
    headers = {"Authorization": f"Bearer {secret}"}
    assert client.get("/api/v1/changes", headers=headers).status_code == 200
    User.objects.update(is_active=False)
    assert client.get("/api/v1/changes", headers=headers).status_code == 401


def test_nobody_revokes_anothers_token(person, browse):
    credentials.create_token(None, person("fay"), "CI")
    assert browse(person("max")).post(f"/tokens/{Token.objects.get().pk}/revoke").status_code == 404
