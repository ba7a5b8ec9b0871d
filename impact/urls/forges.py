from django.urls import path

from impact.forges import api
from impact.views import logins

urlpatterns = [
    path("logins", logins.people, name="logins"),
    path("api/v1/logins", api.Logins.as_view()),
    path("api/v1/changes/<int:pk>/forge", api.Forge.as_view()),
]
