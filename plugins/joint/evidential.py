"""The evidential networks of trusted multi-view learning, trained as their authors train them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pydantic import Field

from harness import Array

from ..recogniser.networks.recipe import Recipe
from ..recogniser.networks.scaling import Scaler
from .network import JointNetwork

if TYPE_CHECKING:
    from torch import nn

BATCH, WEIGHT_DECAY = 200, 1e-5


class EvidentialNetwork(JointNetwork):
    """Each view, scaled to [0, 1], has a small network whose softplus gives its evidence for each class."""

    reads_frames = False

    epochs: int = Field(default=500, ge=1, le=100_000, description="Passes over the training part.")
    hidden: int = Field(default=128, ge=0, le=4096, description="Units of a ReLU layer, or 0 for none.")
    annealing: int = Field(default=50, ge=1, description="Epochs over which the weight of the KL term rises to 1.")

    def scaler(self, sample: Array, by_frame: bool) -> Scaler:
        return Scaler.to_unit_range(sample)

    def recipe(self, by_frame: bool) -> Recipe:
        def loss(network: Any, views: Any, targets: Any, epoch: int) -> Any:
            return network.loss(views, targets[:, 0], min((epoch + 1) / self.annealing, 1))

        return Recipe(self.epochs, BATCH, self.learning_rate, WEIGHT_DECAY, plain_adam=True, loss=loss)


class TmcNet(EvidentialNetwork):
    """Trusted multi-view classification: evidence from each view, combined by Dempster's rule.

    The loss sums, over the views and their combination, the Dirichlet's expected cross-entropy and an annealed KL
    term on the wrong classes' evidence. Han, Zhang, Fu and Zhou, ICLR 2021. It needs
    PyTorch. A token with frames is summarised, as `classifier` does it.
    """

    name = "tmc-net"
    revision = 1

    def build(self, widths: Sequence[int], outputs: int) -> nn.Module:
        from .evidential_networks import Tmc

        return Tmc(widths, outputs, self.hidden)


class EcmlNet(EvidentialNetwork):
    """Evidential conflictive multi-view learning: evidence from each view, averaged two views at a time.

    The loss is the mean of TMC's terms, plus gamma times the degree of conflict between the views. Xu et al., AAAI
    2024, with the settings of the paper's appendix. It needs PyTorch. A token with frames is summarised, as
    `classifier` does it.
    """

    name = "ecml-net"
    revision = 1

    gamma: float = Field(default=1, ge=0, description="The weight of the views' conflict in the loss.")

    def build(self, widths: Sequence[int], outputs: int) -> nn.Module:
        from .evidential_networks import Ecml

        return Ecml(widths, outputs, self.hidden, self.gamma)
