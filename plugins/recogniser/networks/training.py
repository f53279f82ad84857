"""The one training loop. A network takes a `(tokens, frames, width)` tensor for each stream, and gives logits."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from harness import Array, Segments, UserError, report_progress

from .extras import preferred_device, required_device
from .recipe import Recipe
from .targets import IGNORED
from .training_set import LARGEST_INPUT, Step, TrainingSet

WARM_UP_STEPS = 50
AVERAGED_SHARE = 0.1
"""The running average of the weights spans about this share of the steps so far."""
HELD_OUT_EVERY, MOST_HELD_OUT, PATIENCE = 10, 400, 15
SCORED_FRAMES = 4096


def train(
    build: Callable[[], nn.Module],
    examples: TrainingSet,
    recipe: Recipe,
    seed: int,
    device: str,
    part: tuple[int, int] = (0, 1),
) -> dict[str, Array]:
    """The trained weights by PyTorch's names. This is `part` (n, of so many) of the progress."""
    rng, tokens = np.random.default_rng(seed), np.arange(len(examples.segments))
    held_out_count = min(len(tokens) // HELD_OUT_EVERY, MOST_HELD_OUT) if recipe.stops_early else 0
    held_out = rng.permutation(tokens)[:held_out_count]
    learned = np.setdiff1d(tokens, held_out)

    def steps(subset: Array, rng: np.random.Generator) -> Iterator[Step]:
        return examples.steps(subset, rng, recipe.step_frames, recipe.crop, recipe.clean_share)

    with _on_one_thread(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        trainer = _Trainer(build(), recipe, required_device(device), rng)
        best_loss, best_epoch, weights = math.inf, 0, dict[str, Array]()
        for epoch in range(recipe.epochs):
            for step in steps(learned, rng):
                trainer.learn(step, epoch)
            report_progress((part[0] + (epoch + 1) / recipe.epochs) / part[1])
            if len(held_out):
                loss = trainer.judge(steps(held_out, np.random.default_rng(seed)))
                if loss < best_loss or not weights:
                    best_loss, best_epoch, weights = loss, epoch, trainer.weights
                elif epoch - best_epoch >= PATIENCE:
                    break
    weights = weights or trainer.weights
    if not all(np.isfinite(values).all() for values in weights.values()):
        raise UserError("its weights became NaN in training. Lower the learning rate")
    return weights


class _Trainer:
    def __init__(self, network: nn.Module, recipe: Recipe, device: str, rng: np.random.Generator) -> None:
        self.network, self.recipe, self.device, self.rng, self.steps = network.to(device), recipe, device, rng, 0
        self.average = network if recipe.plain_adam else deepcopy(network).eval()
        kind = torch.optim.Adam if recipe.plain_adam else torch.optim.AdamW
        self.optimiser = kind(network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True)
        self._averaged, self._current = _float_tensors(self.average), _float_tensors(network)

    @property
    def weights(self) -> dict[str, Array]:
        return {name: value.cpu().numpy().copy() for name, value in self.average.state_dict().items()}

    def learn(self, step: Step, epoch: int) -> None:
        if step.targets.size < 2:  # too little for a batch norm
            return
        recipe, self.steps = self.recipe, self.steps + 1
        streams, targets = self._tensors(step)
        if recipe.dropped_streams:
            streams = self._with_some_dropped(streams)
        self.optimiser.zero_grad()
        loss = recipe.loss(self.network, streams, targets, epoch) if recipe.loss else self._loss(streams, targets)
        loss.backward()
        if not recipe.plain_adam:
            cooling = min(2.5 * (1 - epoch / recipe.epochs), 1)
            self.optimiser.param_groups[0]["lr"] = recipe.learning_rate * min(self.steps / WARM_UP_STEPS, cooling)
        self.optimiser.step()
        if not recipe.plain_adam:
            torch._foreach_lerp_(self._averaged, self._current, 1 / (1 + AVERAGED_SHARE * self.steps))

    def judge(self, steps: Iterator[Step]) -> float:
        self.average.eval()
        with torch.no_grad():
            batches = map(self._tensors, steps)
            total = sum(float(_summed_loss(self.average(*streams), targets)) for streams, targets in batches)
        self.network.train()
        return total

    def _tensors(self, step: Step) -> tuple[list[Tensor], Tensor]:
        streams = [torch.from_numpy(stream).to(self.device).float() for stream in step.streams]
        return streams, torch.from_numpy(step.targets).to(self.device)

    def _with_some_dropped(self, streams: Sequence[Tensor]) -> list[Tensor]:
        draws = self.rng.random((len(streams), len(streams[0]), 1, 1))
        kept = torch.from_numpy((draws >= self.recipe.dropped_streams) | (draws == draws.max(axis=0))).to(self.device)
        return [stream * mask for stream, mask in zip(streams, kept, strict=True)]

    def _loss(self, streams: Sequence[Tensor], targets: Tensor) -> Tensor:
        shares = [(1.0, targets)]
        if self.recipe.mixup:
            draw = float(self.rng.beta(self.recipe.mixup, self.recipe.mixup))
            share = max(draw, 1 - draw)
            streams = [stream.lerp(stream.roll(1, 0), 1 - share) for stream in streams]
            shares = [(share, targets), (1 - share, targets.roll(1, 0))]
        logits = self.network(*streams)
        if logits.shape[:-1] != targets.shape:
            raise ValueError(f"the network gave the shape {tuple(logits.shape)}, not (tokens, frames, outputs)")
        losses = [share * _summed_loss(logits, states, self.recipe.smoothing) for share, states in shares]
        return torch.stack(losses).sum() / max(int((targets != IGNORED).sum()), 1)


def _float_tensors(network: nn.Module) -> list[Tensor]:
    return [value for value in network.state_dict().values() if value.is_floating_point()]


def _summed_loss(logits: Tensor, targets: Tensor, smoothing: float = 0.0) -> Tensor:
    flat = logits.flatten(0, 1), targets.flatten()
    return cross_entropy(*flat, ignore_index=IGNORED, reduction="sum", label_smoothing=smoothing)


def restored(build: Callable[[], nn.Module], weights: Mapping[str, Array], device: str) -> nn.Module:
    with torch.random.fork_rng(devices=[]):
        network = build()
    network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    return network.to(preferred_device(device)).eval()


def log_posteriors(network: nn.Module, streams: Sequence[Array], segments: Segments) -> Array:
    """`(frames, outputs)` for tokens that lie end to end. Only those of one length share a batch, so none is padded."""
    out: Array | None = None
    device = next(network.parameters()).device
    with _on_one_thread(), torch.inference_mode():
        for length in np.unique(segments.lengths).tolist():
            same_length = np.flatnonzero(segments.lengths == length)
            batch_count = min(len(same_length) * length // SCORED_FRAMES + 1, len(same_length))
            for tokens in np.array_split(same_length, batch_count):
                rows = segments.bounds[tokens, None] + np.arange(length)
                inputs = (np.clip(stream[rows], -LARGEST_INPUT, LARGEST_INPUT) for stream in streams)
                logits = network(*(torch.from_numpy(values).to(device) for values in inputs))
                scores = logits.log_softmax(2).cpu().numpy()
                if out is None:
                    out = np.empty((segments.total, scores.shape[2]), np.float32)
                out[rows] = scores
    assert out is not None
    return out


@contextmanager
def _on_one_thread() -> Iterator[None]:
    """Keeps PyTorch to one thread: each worker has one core, and results must not depend on the number of threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
