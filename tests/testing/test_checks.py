"""Conformance checks and scaffolds."""

import threading
from pathlib import Path

import numpy as np
import pytest
from pydantic import PrivateAttr
from support import printed_rows, write_clip

from harness import Audio, Corruption, FrameRule, FusionRule, WordRule
from harness.interfaces.kinds import KINDS, base_of
from harness.registry.discovery import Registry
from harness.registry.specs import build_all
from harness.testing import CHECKS, CheckFailed, run_checks

REGISTRY = Registry()


SELF_CONTAINED = [
    entry.plugin
    for entry in REGISTRY.entries
    if KINDS[entry.plugin.kind].usage and not {"path", "model"} & entry.plugin.model_fields.keys()
]


def failed(plugin):
    return [result.check for result in run_checks(plugin) if result.status == "failed"]


@pytest.mark.parametrize("plugin", SELF_CONTAINED, ids=lambda plugin: plugin.name)
def test_every_built_in_passes_every_check(plugin):
    if "epochs" in plugin.model_fields:
        pytest.importorskip("torch")
    quick = {"epochs": 2, "channels": 8, "context": 1, "triangle": 3}
    spec = plugin.name + "".join(f":{key}={value}" for key, value in quick.items() if key in plugin.model_fields)
    for check in CHECKS:
        check(build_all(REGISTRY, base_of(plugin), spec)[-1])


def test_the_built_ins_that_read_files_pass_too(bench):
    for word in ("yes", "no"):
        clip = write_clip(Path(f"words/{word}/a.wav"), sound=np.random.default_rng(0).normal(0, 0.1, 8000))
    Path("m.csv").write_text(f"label,speaker,audio\nno,s,{clip}\n")
    for spec in ("folder:path=words", "manifest:path=m.csv", "noise-file:path=words:snr=5"):
        assert {row["status"] for row in printed_rows(bench("plugin", "check", spec, "--format", "json"))} == {"passed"}


class WrongShape(WordRule):
    def fuse(self, scores):
        return scores.sum(axis=1)


class Nan(FrameRule):
    def fuse(self, scores):
        return np.log(scores).sum(axis=0)


class InPlace(WordRule):
    def fuse(self, scores):
        scores -= 1
        return scores[0]


class Sneaky(WordRule):
    def fuse(self, scores):
        scores.base[:] = 0
        return scores[0]


class UnseededFit(WordRule):
    weight: float = 0

    def fit(self, examples):
        return UnseededFit(weight=np.random.default_rng().random())

    def fuse(self, scores):
        return scores[0] * self.weight


class Locked(WordRule):
    _lock = PrivateAttr(default_factory=threading.Lock)

    def fuse(self, scores):
        return scores[0]


class Underflows(FrameRule):
    def fuse(self, scores):
        return np.log(np.exp(scores.astype(float)).sum(axis=0))


class NeedsNeighbours(FusionRule):
    def score(self, evidence):
        return evidence.word_scores[0] * ((evidence.decoder.lengths - 1) / (evidence.decoder.lengths - 1))[:, None]


class BatchMean(WordRule):
    def fuse(self, scores):
        return (scores - scores.mean(axis=1, keepdims=True)).sum(axis=0)


FAULTY = [
    (WrongShape, "output"),
    (Nan, "no-nan"),
    (InPlace, "input-untouched"),
    (Sneaky, "input-untouched"),
    (UnseededFit, "repeatable"),
    (Locked, "pickles"),
    (Underflows, "extreme-input"),
    (NeedsNeighbours, "one-frame"),
    (BatchMean, "independent"),
]


@pytest.mark.parametrize(("plugin", "name"), FAULTY)
def test_a_faulty_plugin_fails_just_its_own_check(plugin, name):
    assert {fault for _, fault in FAULTY} == {check.name for check in CHECKS}
    assert failed(plugin()) == [name]
    (check,) = (check for check in CHECKS if check.name == name)
    with pytest.raises(CheckFailed) as caught:
        check(plugin())
    assert check.advice in str(caught.value)


def test_a_faulty_corruption_fails():
    class OwnDice(Corruption):
        acts_on = Audio

        def apply(self, signal, context):
            return signal.with_values(signal.values / signal.values.std() + np.random.default_rng().random())

    assert {"repeatable", "extreme-input"} <= set(failed(OwnDice()))


@pytest.mark.parametrize("kind", ["fusion", "corruption", "features", "corpus", "metric", "joint"])
def test_a_scaffold_passes_its_checks_and_is_never_overwritten(bench, kind):
    if kind == "joint":
        pytest.importorskip("torch")
    assert bench("plugin", "new", "my-own", "--kind", kind).status == 0
    assert bench("plugin", "check", "my-own", "--plugin", "my-own/src/streamfuse_my_own/__init__.py").status == 0
    assert "exists already" in bench("plugin", "new", "my-own").err
    assert [bench("plugin", "new", name).status for name in ("../up", "mwsp")] == [2, 2]
