from django.urls import URLPattern, path

from curation.api import queue as api
from curation.views import queue as views

urlpatterns: list[URLPattern] = [
    path("stewardship", views.stewardship, name="stewardship"),
    path("stewardship/gaps", views.queue, name="queue"),
    path("stewardship/gaps/<slug:gap_id>", views.gap, name="gap"),
    path("stewardship/conflicts", views.conflicts, name="conflicts"),
    path("stewardship/coverage", views.coverage, name="coverage"),
    path("api/v1/gaps", api.Gaps.as_view()),
    path("api/v1/conflicts", api.Conflicts.as_view()),
    path("api/v1/coverage", api.Coverage.as_view()),
    path("api/v1/acceptances", api.Acceptances.as_view()),
    path("api/v1/acceptances/<int:pk>", api.OneAcceptance.as_view()),
]
