from django.urls import path

from curation.actions import edges as actions
from curation.api import edges as api
from curation.views import edge_form, edge_import, edges

urlpatterns = [
    path("stewardship/edges", edges.edge_list, name="curated-edges"),
    path("stewardship/edges/new", edge_form.new, name="new-curated-edge"),
    path("stewardship/edges/import", edge_import.upload, name="import-curated-edges"),
    path("stewardship/edges/of/<int:pk>", edges.of_asset, name="curated-edges-of"),
    path("stewardship/edges/<int:pk>", edges.edge, name="curated-edge"),
    path("stewardship/edges/<int:pk>/edit", edge_form.edit, name="edit-curated-edge"),
    path("api/v1/edges", api.Edges.as_view()),
    path("api/v1/edges/import", api.Import.as_view()),
    path("api/v1/edges/reviews", api.Reviews.as_view()),
    path("api/v1/edges/suggestions", api.Suggestions.as_view()),
    path("api/v1/edges/<int:pk>", api.Edge.as_view()),
    path("api/v1/edges/<int:pk>/reviews", api.Review.as_view()),
    path("api/v1/edges/<int:pk>/submit", api.Step.as_view(step=actions.submit)),
    path("api/v1/edges/<int:pk>/withdraw", api.Step.as_view(step=actions.withdraw)),
    path("api/v1/edges/<int:pk>/retire", api.Retirement.as_view()),
]
