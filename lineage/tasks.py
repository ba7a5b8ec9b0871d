from celery import shared_task

from lineage.actions import uploads


@shared_task
def run_imports() -> None:
    uploads.run_pending()
