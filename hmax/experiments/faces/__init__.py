"""The experiments of "On the role of object-specific features for real world object recognition in
biological vision", by Serre, Riesenhuber, Louie and Poggio (2002)."""

from hmax.experiments.faces._run import reproduce

__all__ = ["reproduce"]
