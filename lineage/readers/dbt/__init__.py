from lineage.readers.dbt.artifacts import load
from lineage.readers.dbt.project import read
from lineage.readers.dbt.snapshot import completed, files_of, lacks_any_sql

__all__ = ["completed", "files_of", "lacks_any_sql", "load", "read"]
