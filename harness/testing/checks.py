"""The checks that every plugin must pass, each with its advice."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import cloudpickle
import numpy as np

from harness.arrays import Array
from harness.errors import UserError
from harness.interfaces.fusion import FusionRule
from harness.interfaces.joint import JointModel
from harness.interfaces.plugin import Plugin
from harness.testing.joint_trials import JointTrial
from harness.testing.metric_trials import MetricTrial
from harness.testing.rule_trials import FusionTrial, TranscriptTrial
from harness.testing.signal_trials import CorpusTrial, CorruptionTrial, FeaturesTrial, RecogniserTrial
from harness.testing.trials import Case, Trial


class CheckFailed(AssertionError):
    """The message says what went wrong, and how to fix it."""


@dataclass(frozen=True)
class CheckResult:
    check: str
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""


@dataclass(frozen=True)
class Check:
    name: str
    advice: str
    test: Callable[[Trial], object]

    def run(self, plugin: Plugin) -> CheckResult:
        """Check a plugin. If it fails on ordinary input, only the check that names the fault fails: the rest skip."""
        trial = trial_for(plugin)
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            error = _attempt(_ordinary, trial)
            if error and (blamed := _check_that_names(error)) != self.name:
                return CheckResult(self.name, "skipped", f"Fix {blamed} first.")
            error = error or _attempt(self.test, trial)
        if error is None:
            return CheckResult(self.name, "passed")
        cause = str(error) if isinstance(error, CheckFailed) else f"{type(error).__name__}: {error}"
        return CheckResult(self.name, "failed", f"{cause.rstrip('.')}. {self.advice}")

    def __call__(self, plugin: Plugin) -> None:
        """Raises `CheckFailed` unless the plugin passes."""
        result = self.run(plugin)
        if result.status != "passed":
            raise CheckFailed(f"{plugin.spec} did not pass {self.name}: {result.detail}")


TRIALS: dict[str, Callable[[Any], Trial]] = {
    "fusion": FusionTrial,
    "corruption": CorruptionTrial,
    "features": FeaturesTrial,
    "recogniser": RecogniserTrial,
    "corpus": CorpusTrial,
    "metric": MetricTrial,
}


def trial_for(plugin: Plugin) -> Trial:
    if plugin.kind not in TRIALS:
        raise UserError(f"{plugin.name} is a {plugin.kind}. There are checks for these kinds: {', '.join(TRIALS)}.")
    if isinstance(plugin, JointModel):
        return JointTrial(plugin)
    of_transcripts = isinstance(plugin, FusionRule) and "sentences" in plugin.needs
    return TranscriptTrial(plugin) if of_transcripts else TRIALS[plugin.kind](plugin)


def _check_that_names(error: Exception) -> str:
    text = str(error).lower()
    if "read-only" in text or "readonly" in text:
        return "input-untouched"
    return "no-nan" if " nan" in text else "output"


def _attempt(test: Callable[[Trial], object], trial: Trial) -> Exception | None:
    try:
        test(trial)
    except Exception as error:
        return error
    return None


def _answers(trial: Trial, case: Case, plugin: Any = None) -> list[Array]:
    plugin = trial.prepared(case) if plugin is None else plugin
    return [trial.apply(plugin, sample) for sample in trial.inputs(case)]


def _require_same(pairs: Iterable[tuple[Array, Array]], complaint: str, tolerance: float = 0) -> None:
    if not all(a.shape == b.shape and np.allclose(a, b, rtol=tolerance, atol=tolerance) for a, b in pairs):
        raise CheckFailed(complaint)


def _input_untouched(trial: Trial) -> None:
    plugin = trial.prepared("ordinary")
    for sample in trial.inputs("ordinary"):
        before = [array.copy() for array in trial.arrays(sample)]
        trial.apply(plugin, sample)
        if not all(map(np.array_equal, before, trial.arrays(sample), strict=True)):
            raise CheckFailed("It changed its input")


def _repeatable(trial: Trial) -> None:
    runs = _answers(trial, "ordinary"), _answers(trial, "ordinary")
    _require_same(zip(*runs, strict=True), "Two runs with one seed gave different answers")


def _pickles(trial: Trial) -> None:
    cloudpickle.dumps(trial.plugin)
    plugin = trial.prepared("ordinary")
    copy = cloudpickle.loads(cloudpickle.dumps(plugin))
    runs = _answers(trial, "ordinary", plugin), _answers(trial, "ordinary", copy)
    _require_same(zip(*runs, strict=True), "Its unpickled copy gave other answers")


def _independent(trial: Trial) -> None:
    pairs = trial.regrouped(trial.prepared("ordinary"))
    _require_same(pairs, "An answer changed with the other inputs, or with their order", tolerance=1e-3)


_ordinary = partial(_answers, case="ordinary")

CHECKS = (
    Check("output", "Return the shape and type that the base class's docstring gives.", _ordinary),
    Check("no-nan", "Look for 0 / 0, inf - inf, and the log of a negative number.", _ordinary),
    Check(
        "input-untouched",
        "All rules share the input. Write `x = x - y` instead of `x -= y`, or copy it.",
        _input_untouched,
    ),
    Check(
        "repeatable",
        "Draw randomness only from `context.rng`, or from a generator seeded by `examples.seed`.",
        _repeatable,
    ),
    Check(
        "pickles", "Workers get a pickled copy. Keep locks, open files and sessions out of its attributes.", _pickles
    ),
    Check(
        "extreme-input",
        "Scores reach -10,000, and signals can be silent or blank. Stay in the log domain, as with "
        "`harness.log_posterior`, and guard each division.",
        partial(_answers, case="extreme"),
    ),
    Check(
        "one-frame",
        "Tokens from `bench fuse` have one frame. Don't count on a neighbouring frame.",
        partial(_answers, case="one-frame"),
    ),
    Check(
        "independent",
        "Batches are arbitrary. Take statistics within a token (`decoder.token_means`) or learn them in `fit`, "
        "and keep no state between calls. Only an `AdaptiveRule` may learn from its batch. A metric's tallies must "
        "add up over units.",
        _independent,
    ),
)


def run_checks(plugin: Plugin) -> list[CheckResult]:
    """Every check's result. A rule that fits is checked after fitting."""
    return [check.run(plugin) for check in CHECKS]


def parametrize_with_checks[Test: Callable[..., object]](plugins: Iterable[Plugin]) -> Callable[[Test], Test]:
    """A pytest decorator that supplies the arguments `plugin` and `check`."""
    import pytest

    cases = [pytest.param(plugin, check, id=f"{plugin.spec}-{check.name}") for plugin in plugins for check in CHECKS]
    return pytest.mark.parametrize(("plugin", "check"), cases)
