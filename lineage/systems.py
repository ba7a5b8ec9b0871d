"""Which system holds an asset."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from lineage.batch import Asset
from lineage.names import Directory
from lineage.vocabulary import DEFAULT_NAMESPACE, AssetKey, AssetKind


def holds(pattern: str, key: AssetKey) -> bool:
    """A pattern is `[namespace::][kind:]name` in any letter case, with `*` for anything. A dotted suffix will do."""
    namespace, _, name = pattern.lower().replace("[", "[[]").rpartition("::")
    spellings = (name, f"*.{name}") if key.kind == AssetKind.DATASET else (name,)
    in_namespace = fnmatchcase(key.namespace.lower(), namespace or "*")
    return in_namespace and any(fnmatchcase(key.reference.lower(), each) for each in spellings)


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


def members(system: Asset, directory: Directory) -> list[Asset]:
    """Those of its assets that no other system names more closely."""
    assets = [asset for leaf in sorted(set(directory.leaves())) for asset in directory.called(leaf)]
    systems = [asset for asset in assets if asset.key.kind == AssetKind.SYSTEM]
    homes = ((each, system_of(key, systems)) for each in assets for key in each.keys if key.kind != AssetKind.SYSTEM)
    return list({each.key: each for each, home in homes if isinstance(home, Asset) and home.key == system.key}.values())
