"""Which axis of an array is which: n counts images, h rows, w columns and c colour channels."""

from hmax._files.reading import RefusalError
from hmax._images.decoding import check_pixel_count

_USUAL = ("hw", "nhw", "hwn", "hwc", "chw", "nhwc", "nchw", "hwcn")
_SMALLEST_SIDE = 16  # a shorter axis is not taken for the side of a picture unless told
MAX_CHANNELS = 4


def plausible_layouts(shape: tuple[int, ...]) -> list[str]:
    """The usual layouts under which a stored array is one or more pictures."""

    def is_plausible(sizes: dict[str, int]) -> bool:
        return min(sizes["h"], sizes["w"]) >= _SMALLEST_SIDE and sizes.get("c", 3) in channels

    channels = (1, 3, 4) if len(shape) == 4 else (3, 4)
    fitting = [layout for layout in _USUAL if len(layout) == len(shape) and layout != "chw"]
    return [layout for layout in fitting if is_plausible(dict(zip(layout, shape, strict=True)))]


def stored_layout(shape: tuple[int, ...], custom: str) -> str:
    """The layout of an array in a file, whose format has a `custom` for grey stacks."""
    layouts = plausible_layouts(shape)
    if len(layouts) == 1:
        return layouts[0]
    # Two signs must agree: the format's custom, and that only this reading makes square images.
    square = [name for name in layouts if shape[name.index("h")] == shape[name.index("w")]]
    if square == [custom]:
        return custom
    raise _unclear(shape, layouts or ["nhw", "hwn"])


def batch_layout(shape: tuple[int, ...], images_first: bool) -> str:
    """The layout of an array in memory. Unless `images_first` is certain, it is only a custom."""
    if len(shape) not in (3, 4):
        raise RefusalError(
            f"has shape {shape}, but must be (n, rows, cols), with or without a colour axis: wrap "
            "one image in a list, reshape flat rows, or name the axes with `layout`"
        )
    if len(shape) == 3:
        if shape[2] <= MAX_CHANNELS:
            raise _unclear(shape, ["hwc", "hwn"], "; wrap one colour image in a list")
        if not images_first and _SMALLEST_SIDE <= shape[0] == shape[1] != shape[2]:
            raise _unclear(shape, ["nhw", "hwn"])
        return "nhw"
    layouts = [name for name in ("nhwc", "nchw") if shape[name.index("c")] <= MAX_CHANNELS]
    if not images_first and "hwcn" in plausible_layouts(shape):
        return "hwcn"
    if len(layouts) != 1 or shape[2] <= MAX_CHANNELS:
        raise _unclear(shape, ["nhwc", "nchw", "hwcn"])
    return layouts[0]


def image_layout(shape: tuple[int, ...]) -> str:
    """The layout of an array that is known to be one image."""
    if len(shape) == 2:
        return "hw"
    if len(shape) != 3:
        raise RefusalError(f"has shape {shape}, which is no grey, RGB or RGBA image")
    layouts = [name for name in ("hwc", "chw") if 0 < shape[name.index("c")] <= MAX_CHANNELS]
    if len(layouts) != 1:
        raise _unclear(shape, ["hwc", "chw"] if layouts else ["nhw", "hwn"])
    return layouts[0]


def check_layout(layout: str, shape: tuple[int, ...]) -> None:
    if len(layout) != len(shape) or sorted(layout) not in map(sorted, _USUAL):
        raise RefusalError(
            f"`layout` {layout!r} does not describe an array of shape {shape}; give one letter "
            "for each axis: n (images), h (rows), w (columns) and c (colour)"
        )
    sizes = dict(zip(layout, shape, strict=True))
    if not sizes["h"] * sizes["w"] or not 1 <= sizes.get("c", 1) <= MAX_CHANNELS:
        size = " x ".join(str(sizes[axis]) for axis in "hwc" if axis in sizes)
        raise RefusalError(f"is {size}, which is no grey, RGB or RGBA image; check its `layout`")
    check_pixel_count(sizes["h"], sizes["w"])


def _unclear(shape: tuple[int, ...], choices: list[str], hint: str = "") -> RefusalError:
    return RefusalError(
        f"it is unclear which axis of the shape {shape} is which{hint}. Say so with `layout`, "
        f"such as {' or '.join(choices)}, where n counts images, h rows, w columns and c colour "
        "channels. An estimator takes hmax.open_images(images, layout=...)"
    )
