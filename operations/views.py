"""Readiness, the status page and the metrics."""

from datetime import datetime
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.access import SignedIn, require
from accounts.api import caller
from accounts.api_shapes import shape
from accounts.pages import done, form_page
from accounts.roles import Right
from lineage.wording import counted
from operations import queues, readiness
from operations.metrics import REGISTRY
from operations.models import Heartbeat


@login_not_required
@never_cache
def readyz(request: HttpRequest) -> HttpResponse:
    parts = request.GET.get("only", ",".join(readiness.PARTS)).split(",")
    if not set(parts) <= set(readiness.PARTS):
        return JsonResponse({"error": f"`only` takes any of: {', '.join(readiness.PARTS)}."}, status=400)
    found = readiness.probe(dict.fromkeys(parts))
    is_ready = set(found.values()) == {readiness.OK}
    return JsonResponse({"status": "ok" if is_ready else "failing", **found}, status=200 if is_ready else 503)


def _state() -> dict[str, Any]:
    return {
        "version": settings.WEIR_VERSION,
        "has_broker": bool(settings.CELERY_BROKER_URL),
        "parts": readiness.probe(),
        "workers": list(Heartbeat.objects.order_by("host").values("host", "at", "version")),
        "queues": [each.to_json() for each in queues.loads()],
    }


def status(request: SignedIn) -> HttpResponse:
    require(request.user, Right.ADMINISTER)

    def submit() -> None:
        count = queues.retry_now(request.user)
        done(request, f"Trying {counted(count, 'item')} now. The rest is tried within five minutes anyway.")

    def context() -> dict[str, Any]:
        state = _state()
        stuck = sum(each["stuck"] for each in state["queues"])
        return state | {"stuck": stuck, "is_ready": set(state["parts"].values()) == {readiness.OK}}

    return form_page(request, "operations/status.html", context, submit)


_STUCK = shape("StuckWork", subject=str, problem=str, url=str)
_SYSTEM = shape(
    "System",
    version=str,
    has_broker=bool,
    parts={str: str},
    workers=[shape("Worker", host=str, at=datetime, version=str)],
    queues=[shape("Queue", name=str, label=str, waiting=int, stuck=int, oldest=datetime | None, examples=[_STUCK])],
)


class System(APIView):
    @extend_schema(responses={200: _SYSTEM, 403: None})
    def get(self, request: Request) -> Response:
        """What answers, and what waits or is stuck in each queue."""
        require(caller(request), Right.ADMINISTER)
        return Response(_state())


class Retry(APIView):
    @extend_schema(request=None, responses={200: shape("Retried", retried=int), 403: None})
    def post(self, request: Request) -> Response:
        """End the pauses between attempts at work that failed."""
        return Response({"retried": queues.retry_now(caller(request))})


class Metrics(APIView):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """Prometheus asks for formats of its own, and reads this one too."""
        return super().perform_content_negotiation(request, force=True)

    @extend_schema(responses={(200, "text/plain"): OpenApiTypes.STR})
    def get(self, request: Request) -> HttpResponse:
        """In the text format of Prometheus."""
        return HttpResponse(generate_latest(REGISTRY), content_type=CONTENT_TYPE_PLAIN_0_0_4)
