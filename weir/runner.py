"""Runs the background tasks in threads, when there is no Celery broker."""

import logging
import threading
from collections.abc import Callable

from django.conf import settings
from django.db import close_old_connections
from django.utils.module_loading import import_string

from accounts import queue

# Other processes, such as `weir import`, cannot wake these threads, so they also look by themselves.
_SWEEP_SECONDS = 1.0
logger = logging.getLogger(__name__)


def start() -> None:
    """One thread for each task, so that a long import holds up no mail."""
    for name in settings.WEIR_TASKS:
        threading.Thread(target=_keep_running, args=(import_string(name).run,), name=name, daemon=True).start()


def _keep_running(task: Callable[[], None]) -> None:
    alarm = threading.Event()
    queue.alarms.append(alarm)
    while True:
        alarm.clear()
        try:
            task()
        except Exception:
            logger.exception("A background task failed and will be tried again.")
        close_old_connections()
        alarm.wait(_SWEEP_SECONDS)
