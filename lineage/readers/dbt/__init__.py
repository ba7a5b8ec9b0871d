from lineage.readers.dbt.project import read

__all__ = ["read"]
