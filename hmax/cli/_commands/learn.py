"""`hmax learn`."""

from typing import Any

import click

import hmax
from hmax.cli import _options as options


@click.command()
@options.paths
@options.output("The model file (.hmax) to write, or a MATLAB patch file (.mat).")
@options.dictionary
@options.preset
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

    Each PATH is an image, a movie, a folder, or a .npy, .npz, .mat or HDF5 stack. The default is
    480 prototypes of 5 x 5 cells.

    \b
      hmax learn faces/ -o faces.hmax
      hmax features stimuli/ --model faces.hmax -o features.npz
    """
    from hmax._workflows.training import learn

    options.check_output(out, overwrite, *paths)
    model = options.take_estimator(hmax.HMAX, settings)
    is_patch_file = out.lower().endswith(".mat")
    if is_patch_file and model.preset and hmax.get_preset(model.preset).n_orientations != 4:
        raise click.UsageError("a patch file holds four orientations; write a .hmax file instead")
    model = learn(paths, model, progress=not quiet, **settings)
    options.check_output(out, overwrite)
    if is_patch_file:
        hmax.write_patches(model.prototypes_, out)
    else:
        hmax.save(model, out)
    click.echo(f"Wrote {out}: {len(model.alpha_):,} prototypes")
