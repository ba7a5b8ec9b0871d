from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import include, path
from django.views import defaults
from drf_spectacular.renderers import OpenApiJsonRenderer, OpenApiJsonRenderer2, OpenApiYamlRenderer
from drf_spectacular.views import SpectacularAPIView

from weir.demo import views as demo


@login_not_required
def healthz(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"status": "ok"})


def handler404(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"error": "There is no such route. Routes have no trailing slash."}, status=404)
    return defaults.page_not_found(request, exception)


_schema = SpectacularAPIView.as_view(renderer_classes=[OpenApiJsonRenderer2, OpenApiJsonRenderer, OpenApiYamlRenderer])
urlpatterns = [
    path("healthz", healthz),
    path("api/v1/schema", _schema, name="api-schema"),
    path("demo/sign-in", demo.sign_in_as, name="demo-sign-in"),
    path("demo/mail", demo.mail, name="demo-mail"),
    path("demo/mail/<int:pk>", demo.mail, name="demo-mail"),
    path("demo/mail/<int:pk>/body", demo.mail_body, name="demo-mail-body"),
    path("", include("accounts.urls")),
    path("", include("lineage.urls")),
    path("", include("lineage.explorer.urls")),
    path("", include("curation.urls")),
    path("", include("impact.urls")),
    path("", include("operations.urls")),
]
