"""`hmax rdm`."""

from typing import Any

import click

from hmax.cli import options


@click.command()
@options.paths
@options.output("The .npz, .mat, .csv or (for rsatoolbox) .h5 file to write.")
@options.rdm
@options.model
@options.reading
@options.running
@options.scheduler
def command(
    paths: tuple[str, ...], out: str, overwrite: bool, quiet: bool, **settings: Any
) -> None:
    """Write the dissimilarity matrix (RDM) of images.

    Each PATH is an image, a folder of images, or a .npy, .npz or .mat stack.

    \b
      hmax rdm stimuli/ -o rdm.mat
      hmax rdm stimuli/ --layer c1 --size 128 --metric cosine -o c1.h5
    """
    from hmax.files.tables import check_table_output
    from hmax.workflows.rdms import rdm

    check_table_output(out, overwrite)
    model = options.take_model(settings)
    result = rdm(paths, model=model, progress=not quiet, **settings)
    result.save(out, overwrite=overwrite)
    click.echo(f"Wrote {out}: the {settings['layer']} RDM of {len(result.names):,} images")
