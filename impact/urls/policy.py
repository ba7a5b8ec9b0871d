from django.urls import path

from impact.policy import api
from impact.testing import api as tests_api
from impact.views import policy, results

urlpatterns = [
    path("policy", policy.policy, name="policy"),
    path("migration-plans", policy.migration_plans, name="migration-plans"),
    path("test-results", results.page, name="test-results"),
    path("api/v1/policy", api.PolicyInForce.as_view()),
    path("api/v1/policy/versions", api.Versions.as_view()),
    path("api/v1/policy/dry-run", api.DryRun.as_view()),
    path("api/v1/migration-plans", api.Plans.as_view()),
    path("api/v1/migration-plans/<int:pk>/done", api.FinishPlan.as_view()),
    path("api/v1/tests", tests_api.AtCommit.as_view()),
    path("api/v1/test-reports", tests_api.Reports.as_view(), name="api-test-reports"),
    path("api/v1/changes/<int:pk>/tests", tests_api.Results.as_view()),
    path("api/v1/changes/<int:pk>/tests/waivers", tests_api.Waivers.as_view()),
    path("api/v1/changes/<int:pk>/tests/assertions", tests_api.Assertions.as_view()),
]
