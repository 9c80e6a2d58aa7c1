import gc

from django.apps import AppConfig


class CoreConfig(AppConfig):
    name = "tracehub.core"

    def ready(self) -> None:
        # Batches make many objects and few cycles. Python's default spends a fifth of their time looking for some.
        gc.set_threshold(50_000)
