"""Which system holds an asset."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from lineage.batch import Asset
from lineage.vocabulary import DEFAULT_NAMESPACE, AssetKey, AssetKind


def holds(pattern: str, key: AssetKey) -> bool:
    """A pattern is `[namespace::][kind:]name` in any letter case, and `*` stands for anything."""
    namespace, _, name = pattern.lower().replace("[", "[[]").rpartition("::")
    return fnmatchcase(key.namespace.lower(), namespace or "*") and fnmatchcase(key.reference.lower(), name)


def system_of(key: AssetKey, systems: Iterable[Asset]) -> Asset | str:
    """The declared system whose `contains` names it most closely. Else its namespace, its schema or its kind."""
    claims = [
        (len(pattern), system.key, system)
        for system in systems
        for pattern in system.attributes.get("contains", ())
        if holds(pattern, key)
    ]
    if claims:
        return max(claims, key=lambda claim: claim[:2])[2]
    if key.namespace != DEFAULT_NAMESPACE:
        return key.namespace
    return key.name.rpartition(".")[0] or "tables" if key.kind == AssetKind.DATASET else key.kind.plural
