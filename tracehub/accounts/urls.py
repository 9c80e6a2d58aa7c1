from django.urls import path

from tracehub.accounts import api

urlpatterns = [
    path("workspace/", api.WorkspaceView.as_view(), name="api-workspace"),
    path("workspace/key/", api.KeyView.as_view(), name="api-workspace-key"),
]
