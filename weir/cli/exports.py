"""`weir export` for metadata and OpenLineage, and `weir generate openmetadata`."""
