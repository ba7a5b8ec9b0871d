from celery import shared_task

from accounts import outbox
from accounts.channels import sending


@shared_task
def deliver_messages() -> None:
    outbox.deliver_pending()


@shared_task
def deliver_events() -> None:
    sending.deliver_pending()
