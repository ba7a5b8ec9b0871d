from django.urls import path

from impact.drift import api
from impact.views import shipped

urlpatterns = [
    path("records/shipped", shipped.changes, name="shipped"),
    path("records/shipped/<int:pk>", shipped.change, name="shipped-change"),
    path("api/v1/shipped", api.ShippedChanges.as_view()),
    path("api/v1/shipped/<int:pk>/acknowledgement", api.Acknowledgement.as_view()),
    path("api/v1/shipped/<int:pk>/proposal", api.DriftProposal.as_view()),
]
