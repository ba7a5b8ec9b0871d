from curation.urls import edges, metadata, queue

urlpatterns = [*edges.urlpatterns, *queue.urlpatterns, *metadata.urlpatterns]
