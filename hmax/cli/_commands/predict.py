"""`hmax predict`."""

from typing import Any

import click

from hmax.cli import _options as options


@click.command()
@click.argument("model")
@options.paths
@options.output("The .csv file to write.  [default: print the table]", required=False)
@click.option("--probabilities", is_flag=True, help="Give probabilities, not decision values.")
@options.reading
@options.running
@options.scheduler
def command(
    model: str,
    paths: tuple[str, ...],
    out: str | None,
    overwrite: bool,
    probabilities: bool,
    quiet: bool,
    **settings: Any,
) -> None:
    """Classify images with a trained model.

    MODEL comes from `hmax train`, and images are resized as they were there. The table gives each
    image's name, its label, and a decision value for each class.

    \b
      hmax predict model.hmax new/ -o predictions.csv
    """
    from hmax._files.tables import check_suffix
    from hmax._workflows.predictions import predict

    if out is not None:
        check_suffix(out, [".csv"])
        options.check_output(out, overwrite, model, *paths)
    predictions = predict(model, paths, progress=not quiet, **settings)
    if out is None:
        click.echo(predictions.to_csv(probabilities), nl=False)
    else:
        predictions.save(out, overwrite=overwrite, probabilities=probabilities)
        click.echo(f"Wrote {out}: {len(predictions.names):,} images")
