"""The kernel variants that this CPU can run."""


cdef class Variant:
    """The kernels compiled for one instruction set."""


def _available():
    cdef Variant variant
    found = {}
    while hmax_variant(len(found)) != NULL:
        variant = Variant()
        variant.kernels = hmax_variant(len(found))
        variant.name, variant.lanes = variant.kernels.name.decode(), variant.kernels.lanes
        found[variant.name] = variant
    return found


VARIANTS = _available()
GROUP_SIZE = GROUP
OVERRUN_VECTORS = OVERRUN
