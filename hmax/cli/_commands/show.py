"""`hmax show`."""

from collections.abc import Callable
from typing import Any

import click

from hmax.cli import _options as options

_output = options.output("The .png, .pdf or .svg file to write.")
_units = click.option(
    "--units",
    type=options.numbers,
    metavar="I[,I...]",
    help="The prototypes to draw, by their columns in C2, from 0.  [default: an even spread]",
)


def _draw(out: str, overwrite: bool, inputs: list[Any], picture: Callable[[], Any]) -> None:
    from hmax._files.atomic import atomic_write
    from hmax._files.reading import suffix_of
    from hmax._files.tables import check_suffix

    check_suffix(out, (".png", ".pdf", ".svg"))
    options.check_output(out, overwrite, *inputs)
    figure = picture()
    with atomic_write(out) as stream:
        figure.savefig(stream, format=suffix_of(out)[1:], dpi=130)
    click.echo(f"Wrote {out}")


@click.group()
def command() -> None:
    """Draw layers, prototypes, best matches, an RDM or a classifier's evidence."""


@command.command()
@click.argument("image")
@_output
@options.model
@options.reading
def layers(image: str, out: str, overwrite: bool, **settings: Any) -> None:
    """One image with its S1, C1 and C2."""
    from hmax.plots import show

    model = options.take_model(settings)
    _draw(out, overwrite, [image, model], lambda: show.layers(image, model=model, **settings))


@command.command()
@click.argument("image")
@_output
@click.option("--model", "-m", required=True, metavar="FILE", help="A model from `hmax train`.")
@click.option("--label", metavar="CLASS", help="The class to show.  [default: the predicted one]")
@options.reading
def evidence(image: str, out: str, overwrite: bool, **settings: Any) -> None:
    """Where in an image the evidence for its class lies."""
    from hmax.plots import show

    _draw(out, overwrite, [image, settings["model"]], lambda: show.evidence(image, **settings))


@command.command()
@_output
@_units
@options.model
def prototypes(out: str, overwrite: bool, **settings: Any) -> None:
    """Prototypes, as oriented ellipses."""
    from hmax.plots import show

    model = options.take_model(settings)
    _draw(out, overwrite, [model], lambda: show.prototypes(model, **settings))


@command.command()
@options.paths
@_output
@_units
@options.model
@options.reading
@options.running
def matches(
    paths: tuple[str, ...], out: str, overwrite: bool, quiet: bool, **settings: Any
) -> None:
    """Prototypes above the image patches that match them best."""
    from hmax.plots import show

    model = options.take_model(settings)
    _draw(
        out,
        overwrite,
        [*paths, model],
        lambda: show.matches(paths, model=model, progress=not quiet, **settings),
    )


@command.command()
@options.paths
@_output
@options.rdm
@options.model
@options.reading
@options.running
def rdm(paths: tuple[str, ...], out: str, overwrite: bool, quiet: bool, **settings: Any) -> None:
    """The RDM of images, or one that `hmax rdm` saved as .npz."""
    from hmax._workflows import rdms
    from hmax.plots import show

    model = options.take_model(settings)

    if isinstance(settings["layer"], list) or settings["layer"] == "all":
        raise click.UsageError("a picture shows one RDM; give one --layer")

    def picture() -> Any:
        saved = rdms.read_rdm(paths[0]) if len(paths) == 1 else None
        return show.rdm(saved or rdms.rdm(paths, model=model, progress=not quiet, **settings))

    _draw(out, overwrite, [*paths, model], picture)
