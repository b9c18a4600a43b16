"""`hmax train`."""

from typing import Any

import click

import hmax
from hmax.cli import options


@click.command()
@options.paths
@options.output("The model file (.hmax) to write.")
@click.option("--labels", metavar="FILE", help="A CSV file that labels the images in PATH.")
@click.option("--label-column", metavar="NAME", help="The CSV file's column of labels.")
@click.option(
    "--folds",
    default=5,
    show_default=True,
    metavar="N",
    help="Folds of cross-validation; 0 for none.",
)
@options.dictionary
@options.reading
@options.running
def command(
    paths: tuple[str, ...], out: str, overwrite: bool, quiet: bool, **settings: Any
) -> None:
    """Train a classifier, and cross-validate it.

    PATH is a folder with a subfolder for each class, one folder or stack for each class, or a CSV
    file with the columns `file` and `label`.

    \b
      hmax train classes/ -o model.hmax
      hmax train stimuli/ --labels labels.csv -o model.hmax
    """
    from hmax.files.atomic import check_output
    from hmax.workflows.training import train

    check_output(out, overwrite)
    model = options.take_estimator(hmax.HMAXClassifier, settings)
    result = train(paths, model=model, progress=not quiet, **settings)
    check_output(out, overwrite)
    hmax.save(result.model, out)
    classes = result.model.classes_
    click.echo(f"Wrote {out}: {len(classes)} classes, from {len(result.names):,} images")
    if result.held_out is None:
        return
    click.echo(
        f"Balanced accuracy over {result.folds} folds of cross-validation: {result.score:.3f} "
        f"(chance {1 / len(classes):.3f})"
    )
    for label in classes:
        guesses = result.held_out[result.labels == label]
        click.echo(f"  {label}: {(guesses == label).sum():,} of {len(guesses):,} correct")
