"""Joint models, which are trained on all streams' features at once. `JointNetwork` is the base for your own."""

from .attention import Joint
from .early import Early
from .evidential import EcmlNet, TmcNet
from .network import JointNetwork

__all__ = ["Early", "EcmlNet", "Joint", "JointNetwork", "TmcNet"]
