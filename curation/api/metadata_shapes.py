"""Metadata and personal data, for the OpenAPI schema."""

from accounts.api_shapes import shape, sometimes

_PORT = {"asset": str, "namespace": str, "kind": str, "column": str | None}
_VALUE = shape(
    "MetadataValue",
    value=str | None,
    state=str,
    rule=str | None,
    path=sometimes([shape("MetadataHop", **_PORT, transformation=str | None)]),
    decided_at=sometimes(shape("Port", **_PORT)),
    forms=sometimes({str: str}),
    basis=sometimes(str),
)
ASSET = shape(
    "AssetMetadata",
    **dict.fromkeys(("name", "namespace", "kind", "label", "version", "path"), str),
    **dict.fromkeys(("owner", "owner_origin", "criticality", "criticality_origin"), str | None),
    **{name: [str] for name in ("tags", "aliases", "source_owners")},
    metadata={str: _VALUE},
    other_names=[shape("OtherName", namespace=str, name=str)],
    attributes=dict,
    columns=[shape("DescribedColumn", name=str, type=str, description=str)],
    columns_complete=bool,
)
DECIDED = shape("Decided", decided=int)

_QUESTION = shape("OpenQuestion", field=str, state=str, value=str | None, rule=str, basis=str, below=int)
_REVIEW = shape("MetadataReview", **_PORT, owner=str | None, feeds_criticality=str | None, questions=[_QUESTION])
REVIEWS = shape("MetadataReviewPage", count=int, page=int, results=[_REVIEW], is_current=bool)
RULES = shape("RuleTable", rules=[shape("RuleCell", transformation=str, field=str, outcome=str, usual=str)])

_HOLDER = {
    **dict.fromkeys(("asset", "namespace", "kind", "label"), str),
    **dict.fromkeys(("owner", "criticality"), str | None),
    "violations": [dict],
}
_ARRIVAL = shape("Arrival", column=str | None, form=str, sensitivity=str | None, state=str)
PERSONAL_DATA = shape(
    "PersonalData",
    origins=sometimes([shape("PersonalOrigin", **_PORT, personal_data=str, sensitivity=str | None)]),
    violating=sometimes([shape("Violating", **_HOLDER)]),
    destinations=sometimes([shape("Destination", **_HOLDER, form=str, columns=[_ARRIVAL], path=[dict])]),
    only_selects_rows_in=sometimes([str]),
)
