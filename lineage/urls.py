from django.urls import path

from lineage import api
from lineage.views import asset, catalog, imports, owners, process

urlpatterns = [
    path("catalog", catalog.catalog, name="catalog"),
    path("catalog/suggest", catalog.suggest, name="suggest"),
    path("assets/find", asset.asset_by_name, name="asset-by-name"),
    path("assets/<int:pk>", asset.asset, name="asset"),
    path("processes/<int:pk>", process.process, name="process"),
    path("gaps", catalog.gaps, name="gaps"),
    path("imports", imports.imports, name="imports"),
    path("imports/<int:pk>", imports.one_import, name="import"),
    path("owners", owners.rules, name="owners"),
    path("owners/<int:pk>/remove", owners.remove_rule, name="remove-rule"),
    path("api/v1/imports", api.Imports.as_view(), name="api-imports"),
    path("api/v1/imports/<int:pk>", api.OneImport.as_view()),
]
