from lineage.readers.declarations.loading import load
from lineage.readers.declarations.project import read

__all__ = ["load", "read"]
