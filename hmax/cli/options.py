"""Options that several commands share."""

import re
from collections.abc import Callable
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


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)(?:\s*[xX*\u00d7]\s*(\d+))?", text.strip())
    if not match:
        raise ValueError(
            f"{text!r} is neither one number, as in 128, nor WIDTHxHEIGHT, as in 160x120"
        )
    return int(match[2] or match[1]), int(match[1])


def numbers(text: str) -> list[int]:
    if not re.fullmatch(r"\d+([, ]+\d+)*", text.strip()):
        raise ValueError(f"{text!r} is neither one number nor a list such as 4,8,12")
    return [int(number) for number in re.findall(r"\d+", text)]


paths = click.argument("paths", nargs=-1, required=True, metavar="PATH...")

reading = combine(
    click.option("--size", type=_size, metavar="N|WxH", help="Resize every image to this size."),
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
    click.option("--key", metavar="NAME", help="The array to read from a .npz or .mat stack."),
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
    help="S1 and C1: gabor, serre2002, riesenhuber1999, serre2007 or contrast.",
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
    preset,
    click.option(
        "--seed",
        "random_state",
        type=click.IntRange(0, 2**32 - 1),
        default=0,
        metavar="N",
        help="The same seed gives the same model.  [default: 0]",
    ),
)

rdm = combine(
    click.option(
        "--layer",
        type=click.Choice(["c2", "s2", "c1", "s1", "pixels"], case_sensitive=False),
        default="c2",
        show_default=True,
        help="All but C2 need images of one size.",
    ),
    click.option(
        "--metric",
        type=click.Choice(["correlation", "cosine", "euclidean"], case_sensitive=False),
        default="correlation",
        show_default=True,
        help="How two responses are compared.",
    ),
)

model = combine(
    click.option("--model", "-m", metavar="FILE", help="A model from `hmax learn`."),
    click.option(
        "--prototypes",
        metavar="WHICH",
        help="natural (the stock dictionary), standard (the 256 hard-wired units) or a MATLAB "
        "patch file.  [default: natural]",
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
    settings = {"preset": preset} if preset else {}
    if prototypes != "standard":
        output = "distance" if distance else "response"
        return hmax.HMAX(prototypes=prototypes or "natural", output=output, **settings)
    if distance:
        raise click.UsageError("the standard units have no --distance")
    return hmax.StandardHMAX(**settings)


def take_estimator(kind: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Remove the `dictionary` options from `options`, and return an estimator that has them."""
    names = "n_prototypes patch_size patches_per_image preset random_state learning"
    given = {name: options.pop(name, None) for name in names.split()}
    return kind(**{name: value for name, value in given.items() if value is not None})
