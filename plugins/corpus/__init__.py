"""Corpora."""

from .demo import Demo
from .folder import Folder
from .grid import Grid
from .manifest import Manifest

__all__ = ["Demo", "Folder", "Grid", "Manifest"]
