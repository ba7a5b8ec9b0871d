from celery import shared_task

from impact.actions import analysis


@shared_task
def analyse_requests() -> None:
    analysis.analyse_pending()
