"""The curated edges that a list shows."""

from django.db.models import Q

from accounts.errors import BadInput
from curation.edges.states import OF_AN_EDGE
from curation.models.edges import CuratedEdge, CuratedEdges

LOST = "lost"
FILTERS = (*OF_AN_EDGE, LOST)


def listed(environment: str, state: str = "", name: str = "") -> CuratedEdges:
    """Newest first. `name` is part of either end's name."""
    found = CuratedEdge.objects.filter(environment=environment).loaded().order_by("-pk")
    if name := name.strip():
        ends = (f"{end}__{field}__icontains" for end in ("source", "target") for field in ("name", "label"))
        found = found.filter(Q(*((lookup, name) for lookup in ends), _connector=Q.OR))
    if state and state not in FILTERS:
        raise BadInput(f"Unknown state '{state}'. Use one of: {', '.join(FILTERS)}.")
    return found.exclude(lost=[]) if state == LOST else found.filter(state=state) if state else found
