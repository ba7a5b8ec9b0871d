from django.db import models
from django.utils import timezone

from accounts.models import AppendOnly


class SigningKey(AppendOnly):
    """The public half of a key that this installation has used. It outlives the private half."""

    public_key = models.CharField(max_length=44, unique=True)
    since = models.DateTimeField(default=timezone.now)
