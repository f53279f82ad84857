"""The modules and losses behind `tmc-net` and `ecml-net`. Evidence is `(views, items, classes)`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor, digamma, lgamma, nn
from torch.nn.functional import one_hot, softplus

from ..recogniser.networks.layers import Dropout

DROPOUT = 0.1


class Evidential(nn.Module, ABC):
    def __init__(self, widths: Sequence[int], classes: int, hidden: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), Dropout(DROPOUT), nn.Linear(hidden, classes))
            if hidden
            else nn.Linear(width, classes)
            for width in widths
        )

    @abstractmethod
    def combined(self, evidence: Tensor) -> Tensor:
        """`(items, classes)`"""

    def evidence(self, views: Sequence[Tensor]) -> Tensor:
        return softplus(torch.stack([layer(view[:, 0]) for layer, view in zip(self.layers, views, strict=True)]))

    def forward(self, *views: Tensor) -> Tensor:
        """The logs of the Dirichlet's parameters, whose softmax is its mean. A missing view gives no evidence."""
        present = torch.stack([view.flatten(1).any(1) for view in views])[..., None]
        return torch.log1p(self.combined(self.evidence(views) * present))[:, None]

    def classification_losses(self, evidence: Tensor, labels: Tensor, annealing: float) -> Tensor:
        """`(views + 1,)`: for each view and for their combination, the mean over the items."""
        alphas = 1 + torch.cat([evidence, self.combined(evidence)[None]])
        is_true = one_hot(labels, alphas.shape[2]).bool()
        expected_loss = digamma(alphas.sum(2)) - digamma((alphas * is_true).sum(2))
        return (expected_loss + annealing * divergence_from_uniform(alphas.masked_fill(is_true, 1))).mean(1)


def divergence_from_uniform(alphas: Tensor) -> Tensor:
    """The KL divergence of Dirichlet distributions, with these parameters on the last axis, from the flat one."""
    strength, classes = alphas.sum(-1), alphas.shape[-1]
    normalisers = lgamma(strength) - lgamma(alphas).sum(-1) - math.lgamma(classes)
    return normalisers + ((alphas - 1) * digamma(alphas)).sum(-1) - (strength - classes) * digamma(strength)


class Tmc(Evidential):
    def combined(self, evidence: Tensor) -> Tensor:
        """Dempster's rule on the opinions, which comes to e = e1 + e2 + e1 e2 / classes."""
        return evidence.shape[2] * torch.expm1(torch.log1p(evidence / evidence.shape[2]).sum(0).clamp(max=60))

    def loss(self, views: Sequence[Tensor], labels: Tensor, annealing: float) -> Tensor:
        return self.classification_losses(self.evidence(views), labels, annealing).sum()


class Ecml(Evidential):
    def __init__(self, widths: Sequence[int], classes: int, hidden: int, gamma: float) -> None:
        super().__init__(widths, classes, hidden)
        self.gamma = gamma

    def combined(self, evidence: Tensor) -> Tensor:
        """Averages the views in turn, from the least certain to the most, as the paper's appendix says."""
        ordered = evidence.take_along_dim(evidence.sum(2, keepdim=True).argsort(dim=0), dim=0)
        return reduce(lambda earlier, view: (earlier + view) / 2, ordered.unbind())

    def loss(self, views: Sequence[Tensor], labels: Tensor, annealing: float) -> Tensor:
        evidence = self.evidence(views)
        return self.classification_losses(evidence, labels, annealing).mean() + self.gamma * conflict(evidence)


def conflict(evidence: Tensor) -> Tensor:
    """For each pair of views, the distance between their probabilities times both their certainties."""
    strengths = (evidence + 1).sum(2, keepdim=True)
    chances, certainty = (evidence + 1) / strengths, 1 - evidence.shape[2] / strengths[..., 0]
    first, second = torch.triu_indices(len(evidence), len(evidence), 1, device=evidence.device)
    distances = (chances[first] - chances[second]).abs().sum(2)  # halved, but each pair counts twice
    return (distances * certainty[first] * certainty[second]).sum(0).mean() / (len(evidence) - 1)
