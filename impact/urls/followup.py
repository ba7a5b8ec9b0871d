from django.urls import path

from impact.followup import api
from impact.views import followup

urlpatterns = [
    path("changes/<int:pk>/follow-up", followup.of_request, name="follow-up"),
    path("changes/overrides", followup.list_overrides, name="overrides"),
    path("changes/overrides/<int:pk>", followup.conclude, name="conclude-override"),
    path("stand-ins", followup.stand_ins, name="stand-ins"),
    path("stand-ins/<int:pk>/end", followup.end_delegation, name="end-delegation"),
    path("watching", followup.watching, name="watching"),
    path("watching/<int:pk>", followup.watch, name="watch"),
    path("api/v1/changes/<int:pk>/deadlines", api.Deadlines.as_view()),
    path("api/v1/delegations", api.Delegations.as_view()),
    path("api/v1/delegations/<int:pk>", api.OneDelegation.as_view()),
    path("api/v1/watches", api.Watches.as_view()),
    path("api/v1/watches/<int:pk>", api.OneWatch.as_view()),
    path("api/v1/override-reviews", api.OverrideReviews.as_view()),
    path("api/v1/override-reviews/<int:pk>/finding", api.OverrideFindings.as_view()),
]
