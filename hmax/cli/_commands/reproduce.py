"""`hmax reproduce`: the papers' experiments."""

from importlib import import_module
from pathlib import Path
from typing import Any

import click

from hmax._files.atomic import check_output
from hmax.cli import _options as options

_shared_options = options.combine(
    click.option(
        "--out",
        "-o",
        required=True,
        type=click.Path(file_okay=False, path_type=Path),
        help="The folder for results.json and report.html.",
    ),
    click.option("--overwrite", is_flag=True, help="Replace results already in that folder."),
    options.running,
)


def _run(experiment: str, out: Path, overwrite: bool, quiet: bool, **settings: Any) -> None:
    report = out / "report.html"
    out.mkdir(parents=True, exist_ok=True)
    for path in out / "results.json", report:
        check_output(path, overwrite)
    import_module(f"hmax.experiments.{experiment}").reproduce(out, progress=not quiet, **settings)
    click.echo(f"Wrote {report} and {out / 'results.json'}")


@click.group()
def command() -> None:
    """Run a paper's experiments and write a report."""


@command.command()
@click.option(
    "--data",
    type=click.Path(exists=True, path_type=Path),
    help="An .npz of image sets, or a folder of folders with the same names.  "
    "[default: rendered heads]",
)
@click.option("--quick", is_flag=True, help="Run the main comparison only.")
@_shared_options
def faces(**settings: Any) -> None:
    """Face detection in clutter (Serre, Riesenhuber, Louie and Poggio 2002)."""
    _run("faces", **settings)


@command.command()
@click.option(
    "--data",
    type=click.Path(exists=True, path_type=Path),
    help="Turning heads: a folder with one subfolder of frames for each person, or an .npz.  "
    "[default: rendered heads]",
)
@click.option(
    "--recordings",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="An .npz of firing rates in patch AM, to set beside the model.  "
    "[default: am_rates.npz in or beside --data]",
)
@_shared_options
def mirror(**settings: Any) -> None:
    """Mirror-symmetric tuning in the macaque face patches (Leibo and others)."""
    _run("mirror", **settings)


@command.command()
@_shared_options
def invariance(**settings: Any) -> None:
    """View-tuned units on paperclips (Riesenhuber and Poggio 1999)."""
    _run("invariance", **settings)


@command.command()
@click.option(
    "--data",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with a subfolder for each class, or with such folders named train and test.",
)
@_shared_options
def objects(**settings: Any) -> None:
    """Object recognition from 1 to 30 images of each class, as on Caltech-101."""
    _run("objects", **settings)
