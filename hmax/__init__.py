"""The HMAX models of visual cortex."""

import lazy_loader

# Names load on first use, so that the command line starts quickly. They are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

__version__ = "0.2.0"
