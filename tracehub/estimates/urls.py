from django.urls import path
from rest_framework.routers import SimpleRouter

from tracehub.estimates import api, histories_api, snapshots_api, workflows_api

router = SimpleRouter()
router.register("estimate-batches", api.BatchViewSet, "api-batch")
router.register("clusters", snapshots_api.ClusterViewSet, "api-cluster")
router.register("models", snapshots_api.SnapshotViewSet, "api-snapshot")
router.register("refreshes", snapshots_api.RefreshViewSet, "api-refresh")

urlpatterns = [
    path("estimates/", api.EstimateView.as_view(), name="api-estimate"),
    path("workflows/", workflows_api.KnownWorkflowsView.as_view(), name="api-workflows"),
    path("workflow-estimates/", workflows_api.WorkflowEstimateView.as_view(), name="api-workflow-estimate"),
    path("workflow-histories/", histories_api.HistoriesView.as_view(), name="api-histories"),
    path("workflow-histories/<uuid:id>/", histories_api.HistoryView.as_view(), name="api-history"),
    path(
        "workflow-histories/<uuid:id>/config/",
        histories_api.HistoryConfigView.as_view(),
        name="api-history-config",
    ),
    path("costs/", api.CostView.as_view(), name="api-cost"),
    *router.urls,
]
