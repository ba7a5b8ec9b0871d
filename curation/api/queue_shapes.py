"""The steward's gaps, conflicts and coverage, for the OpenAPI schema."""

from datetime import datetime

from accounts.api_shapes import shape, sometimes
from lineage.api.shapes import OF_A_GAP

_OF_AN_ASSET = {
    **dict.fromkeys(("asset", "namespace", "kind", "reference", "label", "owner"), str),
    "criticality": str | None,
}
_ASSET = shape("RatedAsset", **_OF_AN_ASSET)
_RANKED = {"id": str, "hides": _ASSET | None, "stake": str, "accepted": str | None, "acceptance": int | None}
QUEUED_GAP = shape(
    "QueuedGap", **OF_A_GAP, **_RANKED, label=str | None, reference=str | None, can_be_bounded=bool, sources=[str]
)

_SIDE = shape(
    "ConflictSide",
    **dict.fromkeys(("evidence", "says", "standing"), str),
    reads_source=bool,
    columns=[str],
    processes=[str],
    jobs=[int],
    last_observed_at=datetime | None,
)
CONFLICT = shape(
    "Conflict",
    **_RANKED,
    **dict.fromkeys(("kind", "headline", "remedy", "detail", "owner"), str),
    source=_ASSET,
    target=_ASSET | None,
    columns=[str],
    evidence=[_SIDE],
)

_TALLY = {
    **dict.fromkeys(("hops", "columns", "partly", "table_only"), int),
    "share": float | None,
    "percent": int | None,
}
_HOP = shape(
    "WeakHop", source=_ASSET | None, target=_ASSET, grade=str, why=str, remedy=str, gap=str | None, takes_an_edge=bool
)
_SUM = shape("CoverageSum", **_TALLY, name=sometimes(str), consumers=int, without_source=sometimes(int))
COVERAGE = shape(
    "Coverage",
    count=int,
    page=int,
    results=[shape("CoveredConsumer", **_OF_AN_ASSET, **_TALLY, weakest=[_HOP], weak=int)],
    total=_SUM,
    teams=[_SUM],
    systems=[_SUM],
)
