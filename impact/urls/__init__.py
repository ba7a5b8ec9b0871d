from impact.urls import audit, followup, forges, gate, policy, requests

urlpatterns = [each for part in (requests, gate, forges, policy, followup, audit) for each in part.urlpatterns]
