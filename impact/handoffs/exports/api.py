"""The routes for exports and OpenMetadata workflows."""

from django.http import HttpResponse, StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.api_shapes import shape
from impact.audit.api import Chain
from impact.handoffs.exports import files, views
from impact.handoffs.openlineage.facets import own_schema
from impact.handoffs.openmetadata import workflows


class Metadata(APIView):
    content_negotiation_class = Chain.content_negotiation_class

    @extend_schema(
        parameters=[
            OpenApiParameter(name, enum=list(files.FORMATS) if name == "format" else None) for name in files.PARAMETERS
        ],
        responses={(200, each.partition(";")[0]): OpenApiTypes.BINARY for each in files.FORMATS.values()}
        | {(200, "application/json"): OpenApiTypes.OBJECT},
    )
    def get(self, request: Request) -> HttpResponse:
        """A change request, a record, an incident or an imagined change. Without any of those, the catalog."""
        return views.metadata(request._request)


class Events(APIView):
    content_negotiation_class = Chain.content_negotiation_class

    @extend_schema(
        parameters=[*map(OpenApiParameter, views.OF_EVENTS)], responses={(200, views.JSON_LINES): OpenApiTypes.BINARY}
    )
    def get(self, request: Request) -> StreamingHttpResponse:
        """The graph as OpenLineage events, one to a line."""
        return views.openlineage(request._request)


class Facets(APIView):
    @extend_schema(responses=OpenApiTypes.OBJECT)
    def get(self, request: Request) -> Response:
        """The JSON Schema of Weir's custom OpenLineage facets."""
        return Response(own_schema())


_WORKFLOW = shape("Workflow", name=str, system=str, service=str, tables=[str], content=str)
_WORKFLOWS = shape("Workflows", title=str, files=[_WORKFLOW], notes=[str])


class Workflows(APIView):
    @extend_schema(parameters=[*map(OpenApiParameter, workflows.PARAMETERS)], responses=_WORKFLOWS)
    def get(self, request: Request) -> Response:
        """OpenMetadata workflows for the tables along a change's paths, around an asset, or between two."""
        asked = views.asked_of(request._request, workflows.PARAMETERS)
        return Response(workflows.generated(asked, request.query_params.getlist("service")).to_json())
