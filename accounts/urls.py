from django.urls import path

from accounts.views import account, people, sign_in

urlpatterns = [
    path("sign-in", sign_in.sign_in, name="sign-in"),
    path("sign-in/<slug:secret>", sign_in.follow_link, name="sign-in-link"),
    path("sign-out", sign_in.sign_out, name="sign-out"),
    path("account", account.account, name="account"),
    path("tokens", account.tokens, name="tokens"),
    path("tokens/<int:pk>/revoke", account.revoke_token, name="revoke-token"),
    path("teams", people.teams, name="teams"),
    path("people/<int:pk>", people.person, name="person"),
    path("audit", people.audit_trail, name="audit"),
]
