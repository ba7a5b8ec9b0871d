from celery import shared_task

from accounts import outbox


@shared_task
def deliver_messages() -> None:
    outbox.deliver_pending()
