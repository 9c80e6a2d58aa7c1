from django.apps import AppConfig


class CurationConfig(AppConfig):
    name = "tracehub.curation"

    def ready(self) -> None:
        import tracehub.curation.signals  # noqa: F401 (models cannot be imported any earlier)
