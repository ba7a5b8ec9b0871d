"""One asset from what several sources say of it, under one name or many."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from lineage.batch import Asset, Column
from lineage.lazy_asset import LazyAsset


def _is_observed(asset: Asset) -> bool:
    return "observed" in asset.attributes


def by_authority(asset: Asset) -> tuple[bool, bool, bool, bool]:
    """The project that builds an asset knows it best."""
    return not asset.built, not asset.complete, not asset.defined, _is_observed(asset)


def precedence(asset: Asset, project: int | None, since: datetime) -> tuple[object, ...]:
    """Among equals, the first project that declared it, or the latest observation, whenever that arrived."""
    if _is_observed(asset):
        return *by_authority(asset), -since.timestamp(), asset.key, repr(asset)
    return *by_authority(asset), project or 0, asset.key


def merged(versions: Sequence[Asset]) -> Asset:
    """The best informed comes first."""
    best = versions[0]
    if len(versions) == 1:
        return best
    declared_first = sorted(versions, key=_is_observed)

    def first(field: str) -> Any:
        return next(filter(None, (getattr(each, field) for each in declared_first)), getattr(best, field))

    # What is declared about an asset comes from one project, and what is observed only fills that in.
    observed = (each for each in reversed(versions) if _is_observed(each))
    # But a declaration adds to what dbt says of an exposure or a metric.
    declared = declared_first[:1] if best.key.kind == "dataset" else declared_first[::-1]
    asset = replace(
        best,
        columns=(),
        defined=any(each.defined for each in versions),
        aliases=tuple(dict.fromkeys(alias for each in versions for alias in each.aliases)),
        tags=tuple(dict.fromkeys(tag for each in versions for tag in each.tags)),
        attributes={name: value for each in (*observed, *declared) for name, value in each.attributes.items()},
        **{field: first(field) for field in ("label", "description", "path", "owner", "criticality")},
    )
    if isinstance(asset, LazyAsset):
        return asset.with_columns_from(partial(_columns, versions))
    return replace(asset, columns=_columns(versions))


def _columns(versions: Sequence[Asset]) -> tuple[Column, ...]:
    """Code's spelling of a column wins. Where code and runs disagree on the list, it holds what either has."""
    best = versions[0]
    columns = list(best.columns)
    for other in versions[1:]:
        is_other_kind = _is_observed(other) != _is_observed(best)
        adds = not best.complete or (is_other_kind and (other.complete or _is_observed(best)))
        ignores_case = _is_observed(other) or _is_observed(best) or other.key != best.key
        places = {column.name.lower(): at for at, column in enumerate(columns) if ignores_case}
        places |= {column.name: at for at, column in enumerate(columns)}
        for column in other.columns:
            at = places.get(column.name, places.get(column.name.lower()) if ignores_case else None)
            if at is None:
                columns += [column] if adds else []
            else:
                name = column.name if is_other_kind and _is_observed(best) else columns[at].name
                columns[at] = Column(
                    name, columns[at].type or column.type, columns[at].description or column.description
                )
    return tuple(columns)
