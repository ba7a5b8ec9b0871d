from django.urls import path

from lineage.explorer import api, views

urlpatterns = [
    path("explore", views.explore, name="explore"),
    path("explore/details", views.details, name="explore-details"),
    path("explore/suggest", views.suggest, name="explore-suggest"),
    path("explore/picture.svg", views.download, name="explore-svg"),
    path("api/v1/graph", api.Graph.as_view()),
]
