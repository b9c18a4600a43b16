"""A model of the macaque face patches ML/MF, AL and AM, and analyses of any such population."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
