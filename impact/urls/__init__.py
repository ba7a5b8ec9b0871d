from impact.urls import audit, dbt_handoffs, drift, exports, followup, forges, gate, incidents, policy, requests

_PARTS = (requests, gate, forges, policy, followup, audit, drift, incidents, dbt_handoffs, exports)
urlpatterns = [each for part in _PARTS for each in part.urlpatterns]
