"""What code and people have said of assets' descriptions, classes and permitted uses."""

from lineage.store.nodes import StoredNodes


class GovernedNodes(StoredNodes):
    pass
