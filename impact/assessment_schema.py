"""The main fields of an assessment and a record, for the OpenAPI schema. The rules know nothing of Django."""

from drf_spectacular.utils import extend_schema_field, inline_serializer
from rest_framework.serializers import CharField, DictField, JSONField, ListField

from accounts.api_shapes import shape, sometimes
from lineage.api.shapes import EDGE, GAP

_FINDING = shape(
    "Finding",
    **dict.fromkeys(("asset", "namespace", "kind", "label", "effect", "technical", "why"), str),
    **dict.fromkeys(("owner", "criticality", "feeds_criticality"), str | None),
    columns=[str],
    confidence=float,
    path=[EDGE],
)
ASSESSMENT = inline_serializer(
    "Assessment",
    {
        "verdict": CharField(help_text="The gravest effect, or `safe`."),
        "changes": ListField(child=DictField()),
        "findings": _FINDING(many=True),
        "gaps": GAP(many=True),
        "ignored": ListField(child=DictField(), required=False, help_text="Detected differences that are no change."),
        "told_instead": ListField(
            child=CharField(), required=False, help_text="The author's teams that are not asked."
        ),
    },
)
# What every kind and version of record has. The rest is frozen as it was written.
RECORD = shape(
    "Record",
    **dict.fromkeys(("format", "digest"), str),
    format_version=int,
    sequence=int,
    previous_digest=str | None,
    signature=sometimes(shape("Signature", **dict.fromkeys(("algorithm", "key_id", "public_key", "value"), str))),
)


@extend_schema_field(ASSESSMENT)
class AssessmentField(JSONField):
    pass
