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
    for name, seconds in (dict.fromkeys(settings.WEIR_TASKS, _SWEEP_SECONDS) | settings.WEIR_CHORES).items():
        alarm = threading.Event()
        if name in settings.WEIR_TASKS:
            queue.alarms.append(alarm)
        work = (import_string(name).run, alarm, seconds)
        threading.Thread(target=_keep_running, args=work, name=name, daemon=True).start()


def _keep_running(task: Callable[[], None], alarm: threading.Event, seconds: float) -> None:
    while True:
        alarm.clear()
        try:
            task()
        except Exception:
            logger.exception("A background task failed and will be tried again.")
        close_old_connections()
        alarm.wait(seconds)
