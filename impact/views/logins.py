"""The page on which an admin says who is who on GitHub and GitLab."""

from typing import Any

from django.http import HttpResponse
from django.urls import reverse

from accounts.access import SignedIn, require
from accounts.actions.people import find_user
from accounts.models import User
from accounts.pages import done, form_page, page_of
from accounts.roles import Right
from impact.actions import logins
from impact.forges.authors import opened_by
from impact.models.forges import FORGES


def people(request: SignedIn) -> HttpResponse:
    require(request.user, Right.ADMINISTER)

    def submit() -> str:
        user = find_user(request.POST.get("email", ""))
        logins.set_logins(request.user, user, {forge: request.POST[forge] for forge in FORGES if forge in request.POST})
        done(request, f"Saved the logins of {user}.")
        return f"{reverse('logins')}?{request.GET.urlencode()}".rstrip("?")

    def context() -> dict[str, Any]:
        page = page_of(request, User.objects.prefetch_related("logins"))
        held = logins.held().select_related("request").defer("request__assessment", "request__subgraph")
        return {
            "page": page,
            "rows": [(user, logins.logins_of(user)) for user in page],
            "held": [(pull, opened_by(pull)) for pull in held.order_by("-pk")[:50]],
        }

    return form_page(request, "impact/forges/logins.html", context, submit)
