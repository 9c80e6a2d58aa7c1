from django.apps import AppConfig


class TracesConfig(AppConfig):
    name = "tracehub.traces"

    def ready(self) -> None:
        import tracehub.traces.signals  # noqa: F401 (models cannot be imported any earlier)
