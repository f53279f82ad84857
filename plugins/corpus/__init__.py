"""Corpora."""

from .crowdspeech import Crowdspeech
from .demo import Demo
from .folder import Folder
from .grid import Grid
from .manifest import Manifest
from .uci import Dsads, Mfeat
from .views import Views

__all__ = ["Crowdspeech", "Demo", "Dsads", "Folder", "Grid", "Manifest", "Mfeat", "Views"]
