from lineage.readers.dbt.artifacts import load
from lineage.readers.dbt.project import read

__all__ = ["load", "read"]
