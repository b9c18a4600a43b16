"""The experiment that defined HMAX: how far a view-tuned unit tolerates turning, scaling and moving
its paperclip (Riesenhuber and Poggio 1999)."""

from hmax.experiments.invariance._run import reproduce

__all__ = ["reproduce"]
