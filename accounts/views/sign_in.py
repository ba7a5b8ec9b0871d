"""Signing in by password or by an e-mailed link."""

from django.conf import settings
from django.contrib.auth import authenticate, login, logout
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from accounts.actions import credentials, people


def landing(request: HttpRequest) -> str:
    wanted = request.POST.get("next") or request.GET.get("next", "")
    return wanted if wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None) else "/"


@login_not_required
@never_cache
@sensitive_post_parameters()
def sign_in(request: HttpRequest) -> HttpResponse:
    email = request.POST.get("email", "").replace("\0", "").strip().lower()
    context: dict[str, object] = {
        "next": landing(request),
        "email": email,
        "needs_admin": not people.has_admin(),
        "mail_is_local": settings.EMAIL_BACKEND.startswith("accounts."),
    }
    if request.method == "POST" and ("link" in request.POST or not request.POST.get("password")):
        credentials.mail_link(email, landing(request))
        context["link_sent"] = True
    elif request.method == "POST":
        if user := authenticate(request, username=email, password=request.POST["password"]):
            login(request, user)
            return redirect(landing(request))
        context["error"] = "That address and password do not match. If you have no password, ask for a link."
    return render(request, "accounts/sign_in.html", context)


@login_not_required
@never_cache
def follow_link(request: HttpRequest, secret: str) -> HttpResponse:
    """Only the POST uses the link up, because mail scanners open every link that they see."""
    link = credentials.open_link(secret)
    if link and request.method == "POST" and credentials.use_link(link):
        login(request, link.user)
        return redirect(link.landing)
    return render(request, "accounts/link.html", {"link": link}, status=200 if link else 410)


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    logout(request)
    return redirect("sign-in")
