"""Rows are the queue. Tasks claim them, and a wake-up only saves waiting for the next sweep."""

import logging
import threading
from collections.abc import Iterator
from datetime import timedelta
from typing import TypeVar

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from accounts.models import Claimable

_Row = TypeVar("_Row", bound=Claimable)
logger = logging.getLogger(__name__)
alarms: list[threading.Event] = []
"""The in-process runner's threads wait on these."""


def claims(pending: QuerySet[_Row], lease: timedelta) -> Iterator[_Row]:
    """Yield each pending row that no other worker holds. If this worker dies, the lease runs out."""
    while True:
        now = timezone.now()
        free = pending.filter(Q(claimed_until=None) | Q(claimed_until__lte=now))
        pk = free.order_by("pk").values_list("pk", flat=True).first()
        if pk is None:
            return
        if free.filter(pk=pk).update(claimed_until=now + lease, attempts=F("attempts") + 1):
            yield pending.model._default_manager.get(pk=pk)


def backoff(attempts: int) -> timedelta:
    return timedelta(seconds=min(5 * 2 ** min(attempts, 10), 3600))


def wake_workers() -> None:
    transaction.on_commit(_wake)


def _wake() -> None:
    for alarm in alarms:
        alarm.set()
    if not settings.CELERY_BROKER_URL:
        return
    from celery import Celery
    from kombu.exceptions import KombuError

    try:
        with Celery(set_as_current=False) as sender:
            sender.config_from_object(settings, namespace="CELERY")
            for name in settings.WEIR_TASKS:
                sender.send_task(name, ignore_result=True)
    except KombuError as error:
        logger.warning("The broker cannot be reached, so this work waits for the next sweep: %s", error)
