"""Classifies a summary of each token."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pydantic import Field, field_validator

from harness import (
    Array,
    Recogniser,
    Segments,
    StreamEvidence,
    TrainingData,
    fit_sharpness,
    log_posterior,
    log_prior_of,
    saved_as,
    suggest,
)

from .kernel import KernelRidge
from .summary import summarise


class Classifier(Recogniser):
    """Any scikit-learn classifier on a summary of each token, with calibrated scores.

    A token of one frame is its own summary. A longer one has each dimension's mean in four parts, range,
    deviation and changes at four lags, and their correlations. The default is ridge regression with a
    Gaussian kernel. The scores are log posteriors, at the temperature that suits held-out groups best.
    """

    name = "classifier"
    revision = 2

    estimator: Any = Field(default=None, description="A class's name, such as SVC; or from Python, any classifier.")

    @field_validator("estimator")
    @classmethod
    def _is_a_classifier(cls, estimator: Any) -> Any:
        if isinstance(estimator, str) and estimator not in _sklearn_classifiers():
            raise ValueError(f"scikit-learn has no such classifier. {suggest(estimator, _sklearn_classifiers())}")
        if not (estimator is None or isinstance(estimator, str) or hasattr(estimator, "fit")):
            raise ValueError("it has no fit method")
        return estimator

    def fit(self, data: TrainingData, seed: int) -> ClassifierModel:
        (stream,) = data.streams
        single = all(batch.segments[stream].lengths.max() == 1 for batch in data if batch.clean)
        rows = []
        for batch in data:
            batch_summaries = summarise(batch.frames[stream], batch.segments[stream], single)
            rows.append((batch_summaries, batch.labels, np.full(len(batch.labels), batch.group)))
        summaries, labels, groups = map(np.concatenate, zip(*rows, strict=True))
        has_groups = len(set(groups.tolist())) > 1
        if not has_groups:
            groups = np.random.default_rng(seed).integers(4, size=len(groups))
        centre, spread = summaries.mean(axis=0), summaries.std(axis=0)
        scale = 1 / np.where(spread > 1e-6 * np.abs(centre), spread, np.inf)
        inputs, classes = (summaries - centre) * scale, len(data.vocabulary)
        log_prior = log_prior_of(np.bincount(labels, minlength=classes))
        shares = np.full(classes, 1 / classes) if log_prior is None else np.exp(log_prior)
        fit = KernelRidge.fit if self.estimator is None else self._fit_estimator
        scorer, by_group, held_out = fit(inputs, labels, groups, shares, seed)
        # An estimator's own scores hold the prior, and those of the ridge don't.
        offsets = log_prior if self.estimator is None else None
        sharpness = fit_sharpness(held_out, labels, offsets)
        return ClassifierModel(
            single, centre, scale, scorer, sharpness, offsets, log_prior, by_group if has_groups else {}
        )

    def without_group(self, model: ClassifierModel, group: int) -> ClassifierModel | None:
        return replace(model, scorer=model.by_group[group], by_group={}) if group in model.by_group else None

    def _fit_estimator(
        self, inputs: Array, labels: Array, groups: Array, shares: Array, seed: int
    ) -> tuple[Estimator, dict[int, Estimator], Array]:
        from sklearn.base import clone

        classes = len(shares)

        def fitted(rows: Array) -> Estimator:
            if isinstance(self.estimator, str):
                estimator = _sklearn_classifiers()[self.estimator]()
            else:
                estimator = clone(self.estimator)
            unseeded = [
                key for key, value in estimator.get_params().items() if key.endswith("random_state") and value is None
            ]
            seeded = estimator.set_params(**dict.fromkeys(unseeded, seed % 2**32))
            return Estimator(seeded.fit(inputs[rows], labels[rows]), classes)

        held_out, by_group = np.zeros((len(labels), classes)), {}
        for group in np.unique(groups).tolist():
            if len(set(labels[groups != group].tolist())) > 1:
                by_group[group] = fitted(groups != group)
                held_out[groups == group] = by_group[group](inputs[groups == group])
        return fitted(np.arange(len(labels))), by_group, held_out


@saved_as("harness_plugins.Estimator", "fitted", "classes")
@dataclass(frozen=True)
class Estimator:
    fitted: Any
    classes: int

    def __call__(self, inputs: Array) -> Array:
        if hasattr(self.fitted, "decision_function"):
            seen_scores = self.fitted.decision_function(inputs)
            if seen_scores.ndim == 1:
                seen_scores = np.column_stack([-seen_scores, seen_scores]) / 2
        else:
            seen_scores = np.log(self.fitted.predict_proba(inputs) + 1e-3)
        # A class that the estimator never saw gets the lowest score.
        scores = np.repeat(seen_scores.min(axis=1, keepdims=True), self.classes, axis=1)
        scores[:, self.fitted.classes_] = seen_scores
        return scores


@saved_as(
    "harness_plugins.ClassifierModel", "single", "centre", "scale", "scorer", "sharpness", "offsets", "log_prior", None
)
@dataclass(frozen=True)
class ClassifierModel:
    single: bool
    """Whether tokens have one frame."""
    centre: Array
    scale: Array
    scorer: KernelRidge | Estimator
    sharpness: float
    offsets: Array | None = None
    log_prior: Array | None = None
    """Both are None where the classes are near enough to even."""
    by_group: Mapping[int, KernelRidge | Estimator] = field(default_factory=dict)
    """For each training group, a scorer that has not learned its labels."""

    def score(self, stream: str, frames: Array, segments: Segments) -> StreamEvidence:
        inputs = (summarise(frames, segments, self.single) - self.centre) * self.scale
        logits = self.sharpness * self.scorer(inputs)
        if self.offsets is not None:
            logits = logits + self.offsets
        evidence = StreamEvidence.of_items(stream, log_posterior(logits))
        return replace(evidence, features=inputs, log_prior=self.log_prior)


def _sklearn_classifiers() -> dict[str, Any]:
    from sklearn.utils import all_estimators

    return dict(all_estimators("classifier"))
