from curation.models import edges, metadata, queue

__all__ = ["edges", "metadata", "queue"]
