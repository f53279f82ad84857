"""Trains one stream's network."""

import random
from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from harness import Array, Segments, TrainingData, report_progress

from ..hmms import with_marks
from .network import Network

if TYPE_CHECKING:
    from . import Shape

STEP_FRAMES = 512
SHUFFLED_VALUES = 50_000_000
"""Tokens are shuffled this many values at a time, which bounds the memory."""
HELD_OUT_EVERY, MOST_HELD_OUT = 10, 200
CLEAN_SHARE = 0.5
LEARNING_RATE, WARM_UP_STEPS, SMOOTHING = 3e-3, 50, 0.05
AVERAGED_SHARE = 0.1
"""The running average spans about this share of the steps so far."""
PATIENCE = 15
MIXUP = 0.4
WHITENING = 0.3
"""The power of its variance by which each principal component is divided."""


class Token(NamedTuple):
    frames: Array
    targets: Array
    """`(frames,)` states, or -1."""


def train(
    data: TrainingData,
    targets: Sequence[Array],
    shape: "Shape",
    epochs: int,
    seed: int,
    device: str,
    part: tuple[int, int],
) -> dict[str, Any]:
    """`targets` are those of the clean batches' frames. This is `part` (n, of so many) of the progress."""
    rng = np.random.default_rng(seed)
    held_out = [Token(token.frames.copy(), token.targets) for token in _tokens(data, targets, rng, held_out=True)]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = _standardising(Network(shape, held_out[0].frames.shape[1]), data).to(device)
        average = deepcopy(network).eval()
        optimiser = torch.optim.AdamW(
            network.parameters(), LEARNING_RATE, weight_decay=network.restraint.weight_decay, fused=True
        )
        averaged, current = [
            [value for name, value in own.state_dict().items() if "." in name and value.is_floating_point()]
            for own in (average, network)
        ]
        step, best, best_epoch, weights = 0, np.inf, 0, dict[str, Array]()
        for epoch in range(epochs):
            for tokens in _steps(_tokens(data, targets, rng, held_out=False), rng):
                step += 1
                optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(step / WARM_UP_STEPS, 1)
                optimiser.zero_grad()
                _loss(network, tokens, rng).backward()
                optimiser.step()
                torch._foreach_lerp_(averaged, current, 1 / (1 + AVERAGED_SHARE * step))
            with torch.no_grad():
                loss = sum(float(_loss(average, tokens)) for tokens in _steps(iter(held_out)))
            if loss < best or not weights:
                best, best_epoch, weights = (
                    loss,
                    epoch,
                    {name: value.cpu().numpy().copy() for name, value in average.state_dict().items()},
                )
            elif epoch - best_epoch >= PATIENCE:
                break
            report_progress((part[0] + (epoch + 1) / epochs) / part[1])
    return weights


def _standardising(network: Network, data: TrainingData) -> Network:
    (stream,) = data.streams
    sample = np.concatenate(
        [batch.frames[stream][:: len(batch.frames[stream]) // 1000 + 1].copy() for batch in data if batch.clean]
    )
    spread = np.where((spread := sample.std(axis=0)) > 1e-6, spread, 1)
    axes = np.eye(len(spread))
    if len(spread) > network.axes.shape[1]:
        variances, axes = (
            values[..., -network.axes.shape[1] :] for values in np.linalg.eigh(np.cov((sample / spread).T))
        )
        gains = (np.maximum(variances, 0) + 1e-3) ** -WHITENING
        axes *= gains / np.sqrt(np.mean(variances * gains**2) + 1e-9)
    network.centre, network.axes = (
        torch.tensor(v, dtype=torch.float32) for v in (sample.mean(axis=0), axes / spread[:, None])
    )
    return network


def _tokens(data: TrainingData, targets: Sequence[Array], rng: np.random.Generator, held_out: bool) -> Iterator[Token]:
    """Each token once, clean or in one of its copies."""
    (stream,), count, draw = data.streams, 0, random.Random(rng.random())
    for number, group in groupby(with_marks(data, range(len(targets))), key=lambda pair: pair[1]):
        batches = [batch for batch, _ in group]
        segments = batches[0].segments[stream]
        states = np.pad(targets[number], (0, segments.total - len(targets[number])), constant_values=-1)
        chances = [CLEAN_SHARE, *[(1 - CLEAN_SHARE) / max(len(batches) - 1, 1)] * (len(batches) - 1)]
        for start, stop in pairwise(segments.bounds.tolist()):
            count += 1
            if held_out == (count % HELD_OUT_EVERY == 1 and count < HELD_OUT_EVERY * MOST_HELD_OUT):
                (batch,) = draw.choices(batches, chances)
                yield Token(batch.frames[stream][start:stop], states[start:stop])


def _steps(tokens: Iterator[Token], rng: np.random.Generator | None = None) -> Iterator[Sequence[Token]]:
    while True:
        pool, size = [], 0
        for token in tokens:
            pool.append(token)
            if (size := size + token.frames.size) > SHUFFLED_VALUES:
                break
        if not pool:
            return
        pool = pool if rng is None else [pool[index] for index in rng.permutation(len(pool))]
        lengths = Segments([len(token.frames) for token in pool])
        yield from (
            pool[block] for block in lengths.blocks(STEP_FRAMES) if lengths.lengths[block].sum() > 1 or rng is None
        )


def _loss(network: Network, tokens: Sequence[Token], rng: np.random.Generator | None = None) -> torch.Tensor:
    """With `rng`, each frame is mixed with one of another token, and so is its target."""
    frames, targets = (
        torch.from_numpy(np.concatenate(column)).to(network.centre.device) for column in zip(*tokens, strict=True)
    )
    segments = Segments([len(token.frames) for token in tokens])
    shares = [(1.0, targets)]
    if rng is not None:
        other, share = (
            np.roll(np.arange(len(tokens)), 1)[segments.owners],
            max(draw := rng.beta(MIXUP, MIXUP), 1 - draw),
        )
        rows = torch.from_numpy(
            segments.bounds[other] + np.minimum(segments.positions, segments.lengths[other] - 1)
        ).to(frames.device)
        frames, shares = frames.lerp(frames[rows], 1 - share), [(share, targets), (1 - share, targets[rows])]
    logits = network(frames, segments)
    losses = (
        share
        * cross_entropy(logits, own, ignore_index=-1, reduction="sum", label_smoothing=SMOOTHING * network.training)
        for share, own in shares
    )
    return torch.stack(list(losses)).sum() / max(int((targets >= 0).sum()), 1)
