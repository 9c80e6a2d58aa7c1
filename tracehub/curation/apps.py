from django.apps import AppConfig
from django.contrib.admin import apps as admin_apps


class CurationConfig(AppConfig):
    name = "tracehub.curation"

    def ready(self) -> None:
        import tracehub.curation.signals  # noqa: F401 (models cannot be imported any earlier)


class AdminConfig(admin_apps.AdminConfig):
    default = False
    default_site = "tracehub.curation.site.Site"
