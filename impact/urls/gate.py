from django.urls import path

from impact.gate import api, views

urlpatterns = [
    path("changes/compare", views.compare, name="compare"),
    path("changes/checks/<int:pk>", views.check, name="check"),
    path("api/v1/checks", api.Checks.as_view(), name="api-checks"),
    path("api/v1/checks/<int:pk>", api.OneCheck.as_view()),
]
