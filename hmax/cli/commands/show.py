"""`hmax show`."""

from collections.abc import Callable
from typing import Any

import click

from hmax.cli import options

_output = options.output("The .png, .pdf or .svg file to write.")
_units = click.option(
    "--units",
    type=options.numbers,
    metavar="I[,I...]",
    help="The prototypes to draw, by their columns in C2, from 0.  [default: an even spread]",
)


def _draw(out: str, overwrite: bool, picture: Callable[[], Any]) -> None:
    from hmax.files.atomic import atomic_write, check_output
    from hmax.files.reading import suffix_of
    from hmax.files.tables import check_suffix

    check_suffix(out, (".png", ".pdf", ".svg"))
    check_output(out, overwrite)
    figure = picture()
    with atomic_write(out) as stream:
        figure.savefig(stream, format=suffix_of(out)[1:], dpi=130)
    click.echo(f"Wrote {out}")


@click.group()
def command() -> None:
    """Draw layers, prototypes, best matches or an RDM."""


@command.command()
@click.argument("image")
@_output
@options.model
@options.reading
def layers(image: str, out: str, overwrite: bool, **settings: Any) -> None:
    """One image with its S1, C1 and C2."""
    from hmax.workflows import show

    model = options.take_model(settings)
    _draw(out, overwrite, lambda: show.layers(image, model=model, **settings))


@command.command()
@_output
@_units
@options.model
def prototypes(out: str, overwrite: bool, **settings: Any) -> None:
    """Prototypes, as oriented ellipses."""
    from hmax.workflows import show

    model = options.take_model(settings)
    _draw(out, overwrite, lambda: show.prototypes(model, **settings))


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
    from hmax.workflows import show

    model = options.take_model(settings)
    _draw(out, overwrite, lambda: show.matches(paths, model=model, progress=not quiet, **settings))


@command.command()
@options.paths
@_output
@options.rdm
@options.model
@options.reading
@options.running
def rdm(paths: tuple[str, ...], out: str, overwrite: bool, quiet: bool, **settings: Any) -> None:
    """The RDM of images, or one that `hmax rdm` saved as .npz."""
    from hmax.workflows import rdms, show

    model = options.take_model(settings)

    def picture() -> Any:
        saved = rdms.read_rdm(paths[0]) if len(paths) == 1 else None
        return show.rdm(saved or rdms.rdm(paths, model=model, progress=not quiet, **settings))

    _draw(out, overwrite, picture)
