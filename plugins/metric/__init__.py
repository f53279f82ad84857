"""Metrics."""

from harness import ErrorRate, Metric, hookimpl

from .classes import Accuracy, BalancedAccuracy, MacroF1
from .detection import Auc, Eer
from .probabilities import Aurc, Brier, Ece, LogLoss


@hookimpl
def streamfuse_plugins() -> list[type[Metric]]:
    return [ErrorRate, Accuracy, BalancedAccuracy, MacroF1, LogLoss, Brier, Ece, Aurc, Auc, Eer]
