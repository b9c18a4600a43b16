"""The experiments of "View-invariance and mirror-symmetric tuning in a model of the macaque
face-processing system", by Leibo, Anselmi, Mutch, Ebihara, Freiwald and Poggio."""

from hmax.experiments.mirror._run import reproduce

__all__ = ["reproduce"]
