from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Settings:
    """The network's size and form. The defaults are the hub's; the rest serve the comparisons."""

    members: int = 2  # networks side by side, each of the size below
    width: int = 32
    feed_forward: int = 64
    layers: int = 2
    heads: int = 2
    dropout: float = 0.1
    learning_rate: float = 6e-3
    epochs: int = 40
    dag_mask: bool = True
    depth_positions: bool = True
    precedents: bool = True
    trees: bool = True  # which read the precedents, and so need them
    # As published: only finished tasks have features, which are linear and scaled to [0, 1]; they pass
    # through residual blocks; and a mean over tasks is read out, to predict the one next task.
    published_form: bool = False
    # Of the finished tasks, only the last one's usage is shown.
    latest_only: bool = False


PUBLISHED_FORM = Settings(
    members=1,
    width=64,
    feed_forward=128,
    layers=3,
    heads=4,
    learning_rate=2e-3,
    precedents=False,
    trees=False,
    published_form=True,
)
PUBLISHED_SIZE = replace(PUBLISHED_FORM, width=512, feed_forward=1024, layers=6, heads=8, learning_rate=1e-4)
