from django.contrib import admin
from django.urls import include, path, re_path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from tracehub.core.rest import no_such_route
from tracehub.server.health import healthz
from tracehub.server.metrics import metrics

handler400 = "tracehub.server.error_pages.bad_request"
handler500 = "tracehub.server.error_pages.server_error"

urlpatterns = [
    path("api/v1/", include("tracehub.estimates.urls")),
    path("api/v1/", include("tracehub.traces.urls")),
    path("api/v1/", include("tracehub.accounts.urls")),
    path("api/v1/", include("tracehub.curation.urls")),
    path("api/schema/", SpectacularAPIView.as_view(), name="schema"),
    path("api/docs/", SpectacularSwaggerSplitView.as_view(), name="api-docs"),
    re_path(r"^api/v1/", no_such_route),
    path("healthz", healthz, name="healthz"),
    path("metrics", metrics, name="metrics"),
    path("admin/", admin.site.urls),
    path("", include("frontend.urls")),
]
