from django.urls import path
from rest_framework.routers import SimpleRouter

from tracehub.traces.api import TraceViewSet
from tracehub.traces.uploads_api import NativeSchemaView, UploadViewSet

router = SimpleRouter()
router.register("uploads", UploadViewSet, "api-upload")
router.register("traces", TraceViewSet, "api-trace")

urlpatterns = [*router.urls, path("native-schema/", NativeSchemaView.as_view(), name="api-native-schema")]
