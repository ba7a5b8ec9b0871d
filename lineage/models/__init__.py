from lineage.models.gaps import Acceptance
from lineage.models.graph import Asset, AssetVersion, Edge, Environment, Gap, Process, Project, Statement
from lineage.models.identity import Alias, IdentityDecision, NamespaceMapping, Suspect
from lineage.models.imports import Import, Snapshot, UploadedFile
from lineage.models.observed import (
    DATASET_REPORTS,
    OBSERVING_READERS,
    Event,
    Footprint,
    Job,
    ReportedDataset,
    Run,
    Usage,
)
from lineage.models.shipments import Shipment
from lineage.models.stewardship import OwnershipRule, Ruling, Setting, Tightening

__all__ = [
    "DATASET_REPORTS",
    "OBSERVING_READERS",
    "Acceptance",
    "Alias",
    "Asset",
    "AssetVersion",
    "Edge",
    "Environment",
    "Event",
    "Footprint",
    "Gap",
    "IdentityDecision",
    "Import",
    "Job",
    "NamespaceMapping",
    "OwnershipRule",
    "Process",
    "Project",
    "ReportedDataset",
    "Ruling",
    "Run",
    "Setting",
    "Shipment",
    "Snapshot",
    "Statement",
    "Suspect",
    "Tightening",
    "UploadedFile",
    "Usage",
]
