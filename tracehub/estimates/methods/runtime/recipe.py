from dataclasses import dataclass, field

from encoders.runtime.blend import OPINIONS
from encoders.runtime.encoder import PUBLISHED_FORM, Form


@dataclass(frozen=True)
class Recipe:
    """What is trained. The hub uses the defaults; the benchmarks also use the paper's, and leave parts out."""

    form: Form = field(default_factory=Form)
    epochs: float = 18
    radius: float | None = None  # DBSCAN's, where it is not chosen on validation runs
    opinions: tuple[str, ...] = OPINIONS  # with none, no engine gets a learned model


TRACE_EC = Recipe(PUBLISHED_FORM, epochs=3, radius=10**-3.5, opinions=())
