"""`hmax learn`."""

from typing import Any

import click

import hmax
from hmax.cli import options


@click.command()
@options.paths
@options.output("The model file (.hmax) to write, or a MATLAB patch file (.mat).")
@options.dictionary
@click.option(
    "--learning",
    type=click.Choice(["kmeans", "sample"]),
    help="Cluster random patches, or take them as they are.  [default: kmeans]",
)
@options.reading
@options.running
def command(
    paths: tuple[str, ...], out: str, overwrite: bool, quiet: bool, **settings: Any
) -> None:
    """Learn a dictionary of prototypes from images.

    Each PATH is an image, a folder of images, or a .npy, .npz or .mat stack. The default is 480
    prototypes of 5 x 5 cells.

    \b
      hmax learn faces/ -o faces.hmax
      hmax features stimuli/ --model faces.hmax -o features.npz
    """
    from hmax.files.atomic import check_output
    from hmax.workflows.training import learn

    check_output(out, overwrite)
    model = options.take_estimator(hmax.HMAX, settings)
    model = learn(paths, model, progress=not quiet, **settings)
    check_output(out, overwrite)
    if out.lower().endswith(".mat"):
        hmax.write_patches(model.prototypes_, out)
    else:
        hmax.save(model, out)
    click.echo(f"Wrote {out}: {len(model.alpha_):,} prototypes")
