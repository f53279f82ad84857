"""How the harness calls a fusion rule: it checks that the rule suits the evidence, and that its answer is sound."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from harness.arrays import Array
from harness.errors import UserError
from harness.interfaces.evidence import Evidence, Examples
from harness.interfaces.fit_signature import signature_of
from harness.interfaces.fusion import FusionRule, Setting

_IF_LACKING = {
    "features": "is a joint model, which trains on every stream's features. Outside or pretrained models give none",
    "sentences": "combines transcripts, and these tokens are single words or items",
    "scores": "needs a score for any sentence, and these streams give only transcripts. Use a rule of transcripts",
    "shared_states": "fuses frame by frame, but this system's streams share no frames or states. "
    "Use a word rule, or a jointly trained system",
    "hmm": "needs word models, which scores alone lack",
    "fixed_classes": "needs the same classes for every token, and each sentence has candidates of its own",
}


def why_unsuitable(rule: FusionRule, setting: Setting) -> str | None:
    """Why the rule can't run in this setting, as the end of a sentence that starts with its name."""
    if reason := rule.objection(setting):
        return reason
    if lacking := [flag for flag in _IF_LACKING if flag in rule.needs and not getattr(setting, flag)]:
        return _IF_LACKING[lacking[0]]
    if rule.stream_count not in (None, len(setting.streams)):
        return f"needs {rule.stream_count} streams, and there are {len(setting.streams)}"
    signature = signature_of(rule)
    fitted_words = signature.vocabulary if signature and rule.knows() == "prefitted" else ()
    if fitted_words and setting.vocabulary and fitted_words != setting.vocabulary:
        return f"was fitted on other classes, or on another order of them: {', '.join(fitted_words[:10])}"
    return None


def in_fitted_order(rule: FusionRule, evidence: Evidence) -> Evidence:
    """The evidence with its streams in the order in which the rule was fitted on them. Unnamed ones keep theirs."""
    if (signature := signature_of(rule)) is None:
        return evidence
    names, fitted_names = tuple(stream.name for stream in evidence.streams), signature.streams
    unnamed = tuple(f"stream{n}" for n in range(1, len(names) + 1))
    if len(fitted_names) != len(names) or (set(fitted_names) != set(names) and unnamed not in (names, fitted_names)):
        raise UserError(f"The rule was fitted on the streams {', '.join(fitted_names)}, not on {', '.join(names)}.")
    if signature.classes is not None and signature.classes != evidence.shape[1]:
        raise UserError(f"The rule was fitted on {signature.classes} classes, not on {evidence.shape[1]}.")
    if fitted_names == names or set(fitted_names) != set(names):
        return evidence
    return Evidence([evidence.streams[names.index(name)] for name in fitted_names], evidence.groups)


def checked_fit(rule: FusionRule, examples: Examples) -> FusionRule:
    """`rule.fit`, which raises `TypeError` unless the answer is a rule."""
    fitted = rule.fit(examples)
    if not isinstance(fitted, FusionRule):
        raise TypeError(f"fit must return the fitted rule, not {type(fitted).__name__}")
    return fitted


def checked_score(rule: FusionRule, evidence: Evidence) -> Array:
    """`rule.score`, which raises `ValueError` for an answer of the wrong shape or type, or with NaN."""
    scores = np.asarray(rule.score(in_fitted_order(rule, evidence)))
    if scores.shape != evidence.shape:
        raise ValueError(f"it returned the shape {scores.shape}, not (tokens, words) = {evidence.shape}")
    if scores.dtype.kind not in "fiu":
        raise ValueError(f"it returned values of type {scores.dtype}, not real numbers")
    if np.isnan(scores).any():
        raise ValueError("it returned NaN")
    return scores


def fuse_arrays(rule: FusionRule, scores: Mapping[str, ArrayLike] | Iterable[ArrayLike]) -> Array:
    """The rule's scores for one `(items, classes)` array from each stream."""
    evidence = Evidence.from_scores(scores)
    if reason := why_unsuitable(rule, Setting(tuple(stream.name for stream in evidence.streams), hmm=False)):
        raise UserError(f"The rule {rule.spec} {reason}.")
    return checked_score(rule, evidence)
