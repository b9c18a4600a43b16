"""`hmax features`."""

from typing import Any

import click

from hmax.cli import options


@click.command()
@options.paths
@options.output("The .npz, .mat, .csv or .h5 file to write.")
@click.option(
    "--layer",
    type=click.Choice(["c2", "c1"], case_sensitive=False),
    default="c2",
    show_default=True,
    help="C1 needs images of one size.",
)
@options.model
@options.reading
@options.running
@options.scheduler
def command(paths: tuple[str, ...], out: str, quiet: bool, **settings: Any) -> None:
    """Write labelled features of images.

    Each PATH is an image, a folder of images, or a .npy, .npz or .mat stack. Memory stays constant
    however many there are. If a run is stopped, the same command resumes it.

    \b
      hmax features stimuli/ -o features.mat
      hmax features stimuli/ --layer c1 --size 128 -o c1.npz
    """
    from hmax.workflows.features import write_features

    model = options.take_model(settings)
    shape = write_features(paths, out, model=model, progress=not quiet, **settings)
    click.echo("Wrote {}: {:,} images x {:,} features".format(out, *shape))
