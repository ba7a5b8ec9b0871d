from impact.models import audit, drift, followup, forges, gate, incidents, policy
from impact.models.requests import Block, ChangeRequest, Event, Record, Review, Turn

__all__ = [
    "Block",
    "ChangeRequest",
    "Event",
    "Record",
    "Review",
    "Turn",
    "audit",
    "drift",
    "followup",
    "forges",
    "gate",
    "incidents",
    "policy",
]
