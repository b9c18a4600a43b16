"""Object recognition from few images, by the protocol of Caltech-101 (Fei-Fei et al. 2004)."""

from hmax.experiments.objects._run import reproduce

__all__ = ["reproduce"]
