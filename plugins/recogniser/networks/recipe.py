"""How a network is trained. It imports no PyTorch, so that plugins can hold one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Recipe:
    epochs: int
    step_frames: int = 512
    """Frames in each step; for items without frames, items."""
    learning_rate: float = 3e-3
    weight_decay: float = 0.1
    plain_adam: bool = False
    """Adam at a constant rate, as many papers use. Otherwise AdamW warms up, cools down, and averages the weights."""
    clean_share: float = 0.5
    """Each pass shows every token once: clean with this chance, or else in one of its corrupted copies."""
    dropped_streams: float = 0.0
    """The chance that a stream of a token is replaced by zeros. One stream always stays."""
    mixup: float = 0.0
    """If above 0, each token is mixed with another, in shares drawn from Beta(mixup, mixup)."""
    smoothing: float = 0.0
    stops_early: bool = False
    """Whether to hold out a tenth of the tokens, and to keep the weights that did best on them."""
    crop: int = 128
    """A longer token is cut into random stretches of this many frames."""
    loss: Callable[[Any, Any, Any, int], Any] | None = None
    """`loss(network, streams, targets, epoch)`, if not the cross-entropy."""
