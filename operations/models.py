from django.db import models


class Heartbeat(models.Model):
    """When a worker on this host last ran the sweep."""

    host = models.CharField(max_length=255, unique=True)
    at = models.DateTimeField()
    version = models.CharField(max_length=40)
