"""Options that several commands share."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

import hmax

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def combine(*decorators: Decorator) -> Decorator:
    """Apply several options, which the help then lists in this order."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def output(text: str, required: bool = True) -> Decorator:
    return combine(
        click.option("--out", "-o", required=required, metavar="FILE", help=text),
        click.option("--overwrite", is_flag=True, help="Replace that file if it exists."),
    )


def _size(text: str) -> tuple[int, int] | str:
    if text.strip().lower() == "native":
        return "native"
    match = re.fullmatch(r"(\d+)(?:\s*[xX*\u00d7]\s*(\d+))?", text.strip())
    if not match:
        raise ValueError(
            f"{text!r} is not one number, as in 128, WIDTHxHEIGHT, as in 160x120, or native"
        )
    return int(match[2] or match[1]), int(match[1])


def _range(text: str) -> tuple[float, ...]:
    try:
        black, white = map(float, text.strip("()[] ").split(","))
    except ValueError:
        raise ValueError(f"{text!r} is not two numbers, black and white, as in -1,1") from None
    return black, white


def numbers(text: str) -> list[int]:
    if not re.fullmatch(r"\d+([, ]+\d+)*", text.strip()):
        raise ValueError(f"{text!r} is neither one number nor a list such as 4,8,12")
    return [int(number) for number in re.findall(r"\d+", text)]


paths = click.argument("paths", nargs=-1, required=True, metavar="PATH...")

reading = combine(
    click.option(
        "--size",
        type=_size,
        metavar="N|WxH|native",
        help="Resize every image to this size, or leave it as it is.  [default: the model's own]",
    ),
    click.option(
        "--crop",
        is_flag=True,
        default=None,
        help="With --size, trim the longer side instead of stretching.",
    ),
    click.option(
        "--background",
        type=click.FloatRange(0, 1),
        metavar="GREY",
        help="The grey under transparent parts, 0 to 1.  [default: 0.5]",
    ),
    click.option(
        "--pixel-range",
        type=_range,
        metavar="BLACK,WHITE",
        help="The numbers that stand for black and white, such as -1,1 for signed stimuli.",
    ),
    click.option("--key", metavar="NAME", help="The array to read from a file that holds several."),
    click.option(
        "--step",
        type=click.IntRange(min=1),
        metavar="N",
        help="Take every Nth frame of a movie, or image of a stack.",
    ),
    click.option(
        "--layout",
        metavar="AXES",
        help="A stack's axes, such as nhw or hwn: n images, h rows, w columns, c colour.",
    ),
)

running = combine(
    click.option(
        "--threads",
        "n_threads",
        type=click.IntRange(min=1),
        metavar="N",
        help="Threads to use.  [default: every core]",
    ),
    click.option("--quiet", "-q", is_flag=True, help="Show no progress."),
)

scheduler = click.option("--scheduler", metavar="ADDRESS", help="Compute on this Dask cluster.")

preset = click.option(
    "--preset",
    metavar="NAME",
    help="S1 and C1, such as robust_gabor, stock, gabor, serre2002 or serre2007.",
)

dictionary = combine(
    click.option(
        "--n-prototypes", "-n", type=int, metavar="N", help="Prototypes to learn, of each size."
    ),
    click.option(
        "--patch-size",
        type=numbers,
        metavar="P[,P...]",
        help="Their side or sides, in C1 cells.",
    ),
    click.option(
        "--patches-per-image", type=int, metavar="N", help="Random patches to take from each image."
    ),
    click.option(
        "--seed",
        "random_state",
        type=click.IntRange(0, 2**32 - 1),
        default=0,
        metavar="N",
        help="The same seed gives the same model.  [default: 0]",
    ),
)

layer = click.option(
    "--layer",
    multiple=True,
    type=str.lower,
    metavar="NAME",
    callback=lambda context, option, names: names[0] if len(names) == 1 else list(names) or None,
    help="A layer of the model, such as c1 or c2, or pixels, or all. Repeat it for several.  "
    "[default: the top]",
)

rdm = combine(
    layer,
    click.option(
        "--metric",
        type=click.Choice(["correlation", "cosine", "euclidean"], case_sensitive=False),
        default="correlation",
        show_default=True,
        help="How two responses are compared.",
    ),
)

model = combine(
    click.option(
        "--model",
        "-m",
        metavar="NAME|FILE",
        help="stock, colour, pnas2007, natural, standard, or a model file.  [default: stock]",
    ),
    click.option(
        "--prototypes",
        metavar="WHICH",
        help="A MATLAB patch file, a dictionary such as natural, or standard for the 256 "
        "hard-wired units.",
    ),
    preset,
    click.option("--distance", is_flag=True, help="Give C2 as distances, not Gaussian responses."),
)


def take_model(options: dict[str, Any]) -> Any:
    """Remove the `model` options from `options`, and return the model that they describe."""
    file, prototypes, preset, distance = map(
        options.pop, ("model", "prototypes", "preset", "distance")
    )
    if file is not None:
        if prototypes or preset or distance:
            raise click.UsageError("--model already fixes --prototypes, --preset and --distance")
        return file
    if prototypes != "standard":
        layers = options.get("layer") or "c2"
        needs_none = {*([layers] if isinstance(layers, str) else layers)} <= {"pixels", "s1", "c1"}
        if prototypes is None and not (preset and needs_none):
            prototypes = (preset or "stock") if preset in (None, "stock", "colour") else "natural"
        return hmax.HMAX(preset, prototypes, output="distance" if distance else "response")
    if distance:
        raise click.UsageError("the standard units have no --distance")
    return hmax.StandardHMAX(preset) if preset else hmax.StandardHMAX()


def take_estimator(kind: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Remove the `dictionary` options from `options`, and return an estimator that has them."""
    names = "n_prototypes patch_size patches_per_image preset random_state learning"
    given = {name: options.pop(name, None) for name in names.split()}
    return kind(**{name: value for name, value in given.items() if value is not None})


def check_output(out: str, overwrite: bool, *inputs: Any) -> None:
    """Refuse `out` before any work is done. `inputs` are paths and models, as they were given."""
    from hmax._files import atomic
    from hmax._images.folders import list_folder
    from hmax._workflows.settings import files_behind

    def files() -> Iterator[Any]:
        for path in (Path(path) for given in inputs for path in files_behind(given)):
            yield from (
                (path / name for name in list_folder(path).images) if path.is_dir() else [path]
            )

    atomic.check_output(out, overwrite, files())
