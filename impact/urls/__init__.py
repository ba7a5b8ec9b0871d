from impact.urls import audit, drift, followup, forges, gate, policy, requests

urlpatterns = [each for part in (requests, gate, forges, policy, followup, audit, drift) for each in part.urlpatterns]
