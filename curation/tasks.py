from celery import shared_task

from curation.actions import edge_upkeep


@shared_task
def keep_edges_current() -> None:
    edge_upkeep.catch_up()
