from curation.models import edges, metadata

__all__ = ["edges", "metadata"]
