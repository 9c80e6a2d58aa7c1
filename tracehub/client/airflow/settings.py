"""The `[tracehub]` section of Airflow's configuration."""

from typing import Self

from msgspec import Struct

from tracehub.exports.settings import Caps
from tracehub.workflow.estimate import RESOURCE_CLASSES, TaskEstimate
from tracehub.workflow.units import GIB, parse_bytes

OPTIONS = (
    *("visibility", "classes", "low_memory", "medium_memory", "max_cpus", "max_memory"),
    *(f"{name}_queue" for name in RESOURCE_CLASSES),
)
_HIGH = RESOURCE_CLASSES.index("high")
_RESOURCES = ("memory", "cpu")


class Settings(Struct, frozen=True):
    private: bool = False
    queues: tuple[str | None, ...] = (None, None, None)  # of the classes low, medium and high
    most_memory: tuple[float, ...] = (GIB, 8 * GIB)  # that a task may need in the first two
    classes: tuple[str, ...] = ("memory",)
    caps: Caps = Caps()

    @classmethod
    def parse(cls, options: dict[str, str]) -> Self:
        """Raises `ValueError`."""
        given, usual = {name: text.strip() for name, text in options.items() if text.strip()}, cls()
        visibility = given.get("visibility", "shared").lower()
        if visibility not in ("shared", "private"):
            raise ValueError("visibility is shared or private")
        classes = tuple(given.get("classes", "memory").lower().replace(",", " ").split())
        if not set(classes) <= set(_RESOURCES):
            raise ValueError("classes are memory, cpu or both")

        def size(name: str) -> float | None:
            return parse_bytes(given[name]) if name in given else None

        return cls(
            private=visibility == "private",
            queues=tuple(given.get(f"{name}_queue") for name in RESOURCE_CLASSES),
            most_memory=(
                size("low_memory") or usual.most_memory[0],
                size("medium_memory") or usual.most_memory[1],
            ),
            classes=classes,
            caps=Caps(float(given["max_cpus"]) if "max_cpus" in given else None, size("max_memory")),
        )

    def queue_for(self, answer: TaskEstimate, attempt: int) -> str | None:
        """That of the task's class, or the next that has room for it. Each retry goes one higher."""
        named = [getattr(answer, resource).resource_class for resource in self.classes]
        levels = [RESOURCE_CLASSES.index(name) for name in named if name]
        if need := answer.memory.recommended:
            levels.append(next((level for level, most in enumerate(self.most_memory) if need <= most), _HIGH))
        # Evidence that may lower no request sends a task only to the largest workers.
        if (not need or answer.memory.kept) and _HIGH not in levels:
            return None
        return self.queues[min(max(levels) + attempt - 1, _HIGH)]
