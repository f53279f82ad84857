"""streamfuse: benchmark rules that fuse streams of evidence.

`__init__.pyi` lists the whole public API. Each name is imported on first use, which keeps start-up quick.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
