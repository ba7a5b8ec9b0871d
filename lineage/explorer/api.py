"""`GET /api/v1/graph`."""

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.errors import BadInput
from lineage.explorer.answer import ask
from lineage.explorer.document import as_json
from lineage.explorer.question import Direction, Level, Question

_PARAMETERS = [
    OpenApiParameter("asset", description="A name, or name.column. Without it, all of the level."),
    OpenApiParameter("column", description="A column of the asset."),
    OpenApiParameter("to", description="Another asset or column: only the paths between the two."),
    OpenApiParameter("system", description="In place of an asset: the assets of this system."),
    OpenApiParameter("level", enum=[each.value for each in Level]),
    OpenApiParameter("direction", enum=[each.value for each in Direction]),
    OpenApiParameter("depth", int, description="At most this many steps from the asset."),
    OpenApiParameter("env", description="The environment; prod by default."),
    OpenApiParameter("evidence", description="Any of declared, observed and curated, separated by commas."),
    OpenApiParameter("confidence", float, description="Only edges at least this sure, from 0 to 1."),
    OpenApiParameter("values_only", bool, description="Follow a column's values, and not the rows that it decides."),
    OpenApiParameter("tests", bool, description="Include tests."),
    OpenApiParameter("at", description="What was true then, in ISO 8601."),
    OpenApiParameter("known_at", description="Going only by what Weir knew then."),
    OpenApiParameter("compare", description="A second time. Links are marked added, removed or changed."),
]


class Graph(APIView):
    @extend_schema(parameters=_PARAMETERS, responses=OpenApiTypes.OBJECT)
    def get(self, request: Request) -> Response:
        """The lineage of an asset or column, the paths between two, or all of one level."""
        known = [parameter.name for parameter in _PARAMETERS]
        # A misspelt filter or date would otherwise give a plausible answer to another question.
        if unknown := sorted(set(request.query_params) - set(known)):
            raise BadInput(f"Unknown parameter '{unknown[0]}'. Use any of: {', '.join(known)}.")
        return Response(as_json(ask(Question.parse(dict(request.query_params.lists())))))
