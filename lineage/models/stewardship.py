"""What people decide about assets."""

from django.db import models
from django.utils import timezone

from accounts.models import Team
from lineage.models.graph import Asset


class Setting(models.Model):
    """A value that a person gave an asset or a column. It outranks code and rules."""

    asset = models.ForeignKey(Asset, models.PROTECT, related_name="settings")
    column = models.TextField(blank=True)
    field = models.CharField(max_length=30)
    value = models.TextField()
    set_by = models.TextField()
    set_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["asset", "column", "field"], name="one_setting")]


class OwnershipRule(models.Model):
    match = models.CharField(max_length=10)
    pattern = models.CharField(max_length=400)
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="rules")
    criticality = models.CharField(max_length=30, blank=True)

    class Meta:
        ordering = ("match", "pattern")
        constraints = [models.UniqueConstraint(fields=["match", "pattern"], name="one_rule")]

    def __str__(self) -> str:
        return f"{self.match} {self.pattern}"
