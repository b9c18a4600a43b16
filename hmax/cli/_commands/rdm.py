"""`hmax rdm`."""

from pathlib import Path
from typing import Any

import click

from hmax.cli import _options as options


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

    Each PATH is an image, a movie, a folder, or a .npy, .npz, .mat or HDF5 stack. With several
    layers, each gets a file of its own, such as rdm-c1.mat.

    \b
      hmax rdm stimuli/ -o rdm.mat
      hmax rdm stimuli/ --layer c1 --size 128 --metric cosine -o c1.h5
    """
    from hmax._files.tables import check_table_output
    from hmax._workflows.rdms import rdm
    from hmax._workflows.settings import open_layered

    def file_for(layer: str) -> str:
        return str(Path(out).with_stem(f"{Path(out).stem}-{layer}"))

    model, layer = options.take_model(settings), settings["layer"]
    layers = open_layered(model).layers if layer == "all" else layer
    for path in map(file_for, layers) if isinstance(layers, list) else [out]:
        options.check_output(path, overwrite, *paths, model)
        check_table_output(path, overwrite)
    found = rdm(paths, model=model, progress=not quiet, **settings)
    by_file = (
        {file_for(k): v for k, v in found.items()} if isinstance(found, dict) else {out: found}
    )
    for path, result in by_file.items():
        result.save(path, overwrite=overwrite)
        layers = " and ".join(result.parameters["n_units"])
        click.echo(f"Wrote {path}: the {layers} RDM of {len(result.names):,} images")
