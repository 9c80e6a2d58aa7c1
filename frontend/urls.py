from django.urls import include, path

from frontend.views import home

urlpatterns = [
    path("", home.home, name="home"),
    path("workspace/switch/", home.switch_workspace, name="switch-workspace"),
    path("", include("frontend.accounts.urls")),
]
