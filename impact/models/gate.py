"""Checks that CI sends, and the pull requests that they belong to."""

from django.db import models

from impact.models.requests import ChangeRequest


class PullRequest(models.Model):
    """Its head commit is its request's `commit`."""

    request = models.OneToOneField(ChangeRequest, models.PROTECT, related_name="pull_request")
    # `github`, `gitlab`, or empty for any other.
    forge = models.CharField(max_length=20, blank=True)
    repository = models.CharField(max_length=400)
    number = models.CharField(max_length=100)
    # As the forge calls them.
    author = models.CharField(max_length=254, blank=True)
    base_commit = models.CharField(max_length=100, blank=True)

    def __str__(self) -> str:
        return f"{self.repository}#{self.number}"
