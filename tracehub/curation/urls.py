from django.urls import include, path
from rest_framework.routers import SimpleRouter

from tracehub.curation.api import members, review, upkeep

router = SimpleRouter()
router.register("flags", review.FlagViewSet, "api-admin-flag")
router.register("traces", review.SharedTraceViewSet, "api-admin-trace")
router.register("contributors", review.ContributorViewSet, "api-admin-contributor")
router.register("models", upkeep.PublishingViewSet, "api-admin-snapshot")
router.register("clusters", upkeep.LabellingViewSet, "api-admin-cluster")
router.register("metadata-keys", upkeep.MetadataKeyViewSet, "api-admin-key")
router.register("failures", upkeep.FailureViewSet, "api-admin-failure")
router.register("audit-log", upkeep.AuditViewSet, "api-admin-audit")

urlpatterns = [
    path("traces/<uuid:id>/report/", members.ReportView.as_view(), name="api-trace-report"),
    path("notices/", members.NoticesView.as_view(), name="api-notices"),
    path("metadata-keys/", members.KnownKeysView.as_view(), name="api-metadata-keys"),
    path("admin/", include(router.urls)),
]
