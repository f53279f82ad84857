"""Compares `adapt` with `gate` on pools that a deployment may bring: small, of one class, or of mixed conditions.

Give it a corpus, and for speech its words. It uses seed 0, and conditions that no published figure is made on.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.stats import t as student

from harness import Array, Context, Evidence, Frames, Stack, StackCorruption
from harness.api.experiment import Experiment
from harness.api.options import Options
from harness.api.session import workers_for
from harness.evaluation.rules import choose_rules
from harness.evaluation.work import Work
from harness.registry.discovery import Registry

MOST_POOLS = 12
"""Of each small size, for each fold and condition."""


class Squashed(StackCorruption):
    """A saturating sensor: a fault that neither suite has."""

    name = "squashed"
    acts_on = Frames

    def apply_to_stack(self, stack: Stack, context: Context) -> Stack:
        spread = np.maximum(context.spread(), 1e-6)
        return stack.with_values(np.tanh(stack.values / spread) * spread)


def pools(labels: Array, rng: np.random.Generator) -> Iterator[tuple[str, Array]]:
    """Each kind of pool, with the tokens of one."""
    order = rng.permutation(len(labels))
    yield "the whole fold", order
    for size in (1, 10, 50):
        for start in range(0, min(MOST_POOLS * size, len(order) - size + 1), size):
            yield f"{size} items", order[start : start + size]
    for label in np.unique(labels):
        own, others = order[labels[order] == label], rng.permutation(order[labels[order] != label])
        yield "one class", own
        yield "90% of one class", rng.permutation(np.concatenate([own, others[: len(own) // 9]]))


def mixed(by_condition: Sequence[Evidence], rng: np.random.Generator) -> tuple[Evidence, Array]:
    """Each token under one of the conditions, and the order in which they come."""
    shares = np.array_split(rng.permutation(len(by_condition[0].streams[0].decoder.lengths)), len(by_condition))
    first, *rest = map(Evidence.take, by_condition, shares, strict=True)
    order = rng.permutation(sum(map(len, shares)))
    return first.followed_by(rest).take(order), np.concatenate(shares)[order]


def main(corpus: str, words: str = "all") -> None:
    features = ["feature-noise:snr=0:hits=0.5", Squashed()]
    noise = features if words == "all" else ["white:snr=-5:burst=0.5+jitter:level=8", "white:snr=5"]
    options, registry, rng = Options(corpus=corpus, words=words, noise=noise), Registry(), np.random.default_rng(0)
    experiment, wrong = Experiment.of(options, registry), defaultdict(list)
    with workers_for(options, registry) as workers:
        inventory, rules = experiment.inventory(workers), choose_rules(registry, "adapt", False)
        benchmark = experiment.benchmark(inventory, experiment.split(inventory, 0), 0, rules, workers.cache)
        source, work = benchmark.source, Work(benchmark, workers.cache)
        cell = next(cell for cell in benchmark.cells if benchmark.rules[cell.rule].name == "adapt")
        for fold in source.folds:
            adapt, parts, by_condition = work.fitted_fusion(cell, fold).fitted_rule.rule, source.test_parts(fold), {}
            for condition in benchmark.test_conditions:
                first, *rest = batches = list(source.by_condition(parts, [condition]))
                by_condition[condition] = first.evidence.followed_by([batch.evidence for batch in rest])
                labels = source.truths[np.concatenate([batch.items for batch in batches])]
            trials = [
                ((condition, kind), evidence.take(tokens), labels[tokens])
                for condition, evidence in by_condition.items()
                for kind, tokens in pools(labels, rng)
            ]
            evidence, tokens = mixed(list(by_condition.values()), rng)
            for key, pool, truths in [*trials, (("mixed", "the whole fold"), evidence, labels[tokens])]:
                decided = [rule.score(pool).argmax(axis=1) for rule in (adapt.gate, adapt)]
                wrong[key].append(np.column_stack(decided) != truths[:, None])
    for (condition, kind), marks in wrong.items():
        errors = 100.0 * np.concatenate(marks)
        gaps = errors[:, 1] - errors[:, 0]
        margin = student.ppf(0.975, len(gaps) - 1) * gaps.std(ddof=1) / np.sqrt(len(gaps))
        gate, adapted = errors.mean(axis=0)
        print(f"{condition:40} {kind:17} gate {gate:5.1f}  adapt {adapted:5.1f}  gap {gaps.mean():+5.1f} ±{margin:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
