"""The main fields of an assessment, for the OpenAPI schema. The rules build its JSON, and know nothing of Django."""

from drf_spectacular.utils import extend_schema_field, inline_serializer
from rest_framework.serializers import BooleanField, CharField, DictField, Field, FloatField, JSONField, ListField


def _texts(*names: str, allow_null: bool = False) -> dict[str, Field]:
    return {name: CharField(allow_null=allow_null) for name in names}


_EDGE = {
    **_texts("source", "source_namespace", "source_kind", "target", "target_namespace", "target_kind"),
    **_texts("role", "expression", "process", "evidence", "coverage"),
    **_texts("source_column", "target_column", "environment", "valid_from", "valid_to", allow_null=True),
    "transformations": ListField(child=CharField()),
    "confidence": FloatField(),
    "stale": BooleanField(),
    "meaning": DictField(),
}
_FINDING = {
    **_texts("asset", "namespace", "kind", "label", "effect", "technical", "why"),
    **_texts("owner", "criticality", "feeds_criticality", allow_null=True),
    "columns": ListField(child=CharField()),
    "confidence": FloatField(),
    "path": inline_serializer("PathEdge", _EDGE, many=True),
}
_GAP = {
    **_texts("reason", "detail", "remedy", "category"),
    **_texts("asset", "namespace", "kind", "owner", allow_null=True),
    "unbounded": BooleanField(),
}
ASSESSMENT = inline_serializer(
    "Assessment",
    {
        "verdict": CharField(help_text="The gravest effect, or `safe`."),
        "changes": ListField(child=DictField()),
        "findings": inline_serializer("Finding", _FINDING, many=True),
        "gaps": inline_serializer("Gap", _GAP, many=True),
    },
)


@extend_schema_field(ASSESSMENT)
class AssessmentField(JSONField):
    pass
