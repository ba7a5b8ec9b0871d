from django.urls import path

from lineage.api import assets, events, runs
from lineage.api import identity as identity_api
from lineage.api import imports as imports_api
from lineage.api import jobs as jobs_api
from lineage.api import owners as owners_api
from lineage.views import asset, catalog, identity, imports, jobs, owners, process, run

urlpatterns = [
    path("catalog", catalog.catalog, name="catalog"),
    path("catalog/suggest", catalog.suggest, name="suggest"),
    path("assets/find", asset.asset_by_name, name="asset-by-name"),
    path("assets/<int:pk>", asset.asset, name="asset"),
    path("processes/<int:pk>", process.process, name="process"),
    path("jobs", jobs.jobs, name="jobs"),
    path("jobs/retry", jobs.retry_events, name="retry-events"),
    path("jobs/<int:pk>", jobs.job, name="job"),
    path("runs/<int:pk>", run.run, name="run"),
    path("identity", identity.identity, name="identity"),
    path("gaps", catalog.gaps, name="gaps"),
    path("imports", imports.imports, name="imports"),
    path("imports/<int:pk>", imports.one_import, name="import"),
    path("owners", owners.rules, name="owners"),
    path("owners/<int:pk>/remove", owners.remove_rule, name="remove-rule"),
    path("api/v1/imports", imports_api.Imports.as_view(), name="api-imports"),
    path("api/v1/imports/<int:pk>", imports_api.OneImport.as_view()),
    path("api/v1/imports/<int:pk>/confirmation", imports_api.ImportConfirmation.as_view()),
    path("api/v1/environments", assets.Environments.as_view()),
    path("api/v1/assets", assets.Assets.as_view()),
    path("api/v1/assets/<int:pk>", assets.OneAsset.as_view()),
    path("api/v1/processes", assets.Processes.as_view()),
    path("api/v1/processes/<int:pk>", assets.OneProcess.as_view()),
    path("api/v1/jobs", jobs_api.Jobs.as_view()),
    path("api/v1/jobs/<int:pk>", jobs_api.OneJob.as_view()),
    path("api/v1/jobs/<int:pk>/retire", jobs_api.Retirement.as_view()),
    path("api/v1/runs", runs.Runs.as_view()),
    path("api/v1/runs/<int:pk>", runs.OneRun.as_view()),
    path("api/v1/events/backlog", jobs_api.EventBacklog.as_view()),
    path("api/v1/events/retry", jobs_api.EventRetry.as_view()),
    path("api/v1/identity/suspects", identity_api.Duplicates.as_view()),
    path("api/v1/identity/decisions", identity_api.Decisions.as_view()),
    path("api/v1/identity/decisions/<int:pk>", identity_api.OneDecision.as_view()),
    path("api/v1/identity/mappings", identity_api.Mappings.as_view()),
    path("api/v1/identity/mappings/<int:pk>", identity_api.OneMapping.as_view()),
    path("api/v1/ownership-rules", owners_api.Rules.as_view()),
    path("api/v1/ownership-rules/<int:pk>", owners_api.OneRule.as_view()),
    path("api/v1/lineage", events.OneEvent.as_view(), name="api-event"),
    path("api/v1/lineage/batch", events.Events.as_view(), name="api-events"),
]
