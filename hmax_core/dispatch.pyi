class Variant:
    name: str
    lanes: int

VARIANTS: dict[str, Variant]
GROUP_SIZE: int
OVERRUN_VECTORS: int
