"""Marks each rule that a `fit` returns, so that it can't pass for a blind rule or be given other streams."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

from harness.interfaces.evidence import Examples
from harness.interfaces.plugin import Plugin
from harness.saving import saved_as

ATTRIBUTE = "_fit_signature"


@saved_as("harness.FitSignature", "streams", "classes", "vocabulary")
class FitSignature(NamedTuple):
    """The shape of the evidence that a rule was fitted on."""

    streams: tuple[str, ...]
    classes: int | None
    """None for sentences, whose number of candidates may change."""
    vocabulary: tuple[str, ...]


def signature_of(rule: Plugin) -> FitSignature | None:
    return vars(rule).get(ATTRIBUTE)


def signing(fit: Callable[[Any, Examples], Any]) -> Callable[[Any, Examples], Any]:
    """Wrap a `fit` method, so that its result carries a `FitSignature`."""

    @wraps(fit)
    def fit_and_sign(rule: Plugin, examples: Examples) -> Any:
        fitted = fit(rule, examples)
        if isinstance(fitted, Plugin) and (first_batch := next(iter(examples), None)):
            evidence, fitted = first_batch[0], fitted.model_copy()
            names = tuple(stream.name for stream in evidence.streams)
            classes = evidence.shape[1] if examples.fixed_classes else None
            vars(fitted)[ATTRIBUTE] = FitSignature(names, classes, tuple(examples.vocabulary))
        return fitted

    return fit_and_sign
