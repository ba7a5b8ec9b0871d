from celery import shared_task

from impact.actions import analysis, checks


@shared_task
def analyse_requests() -> None:
    analysis.analyse_pending()


@shared_task
def run_checks() -> None:
    checks.run_pending()
