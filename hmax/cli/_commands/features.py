"""`hmax features`."""

from typing import Any

import click

from hmax.cli import _options as options


@click.command()
@options.paths
@options.output("The .npz, .mat, .csv or .h5 file to write.")
@options.layer
@options.model
@options.reading
@options.running
@options.scheduler
def command(paths: tuple[str, ...], out: str, quiet: bool, **settings: Any) -> None:
    """Write labelled features of images.

    Each PATH is an image, a movie, a folder, or a .npy, .npz, .mat or HDF5 stack. Memory stays
    constant however many there are. If a run is stopped, the same command resumes it.

    \b
      hmax features stimuli/ -o features.mat
      hmax features stimuli/ --layer c1 --size 128 -o c1.npz
      hmax features stimuli/ --model pnas2007 --layer c2b --layer c3 -o deep.h5
    """
    from hmax._workflows.features import write_features

    model = options.take_model(settings)
    shape = write_features(paths, out, model=model, progress=not quiet, **settings)
    click.echo("Wrote {}: {:,} images x {:,} features".format(out, *shape))
