"""`hmax train`."""

from typing import Any

import click

import hmax
from hmax.cli import _options as options


@click.command()
@options.paths
@options.output("The model file (.hmax) to write.")
@click.option("--labels", metavar="FILE", help="A CSV file that labels the images in PATH.")
@click.option("--label-column", metavar="NAME", help="The CSV file's column of labels.")
@click.option(
    "--groups",
    metavar="COLUMN|FILE|folder",
    help="Keep each person or object in one fold. They are in this column of the labels, in this "
    "CSV file, or are the folders that the images lie in.",
)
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
    file with the columns `file` and `label`. Folders named train and test are a split.

    \b
      hmax train classes/ -o model.hmax
      hmax train stimuli/ --labels labels.csv -o model.hmax
    """
    from hmax._workflows.training import train

    options.check_output(out, overwrite, *paths, settings["labels"], settings["groups"])
    model = options.take_estimator(hmax.HMAXClassifier, settings)
    result = train(paths, model=model, progress=not quiet, **settings)
    options.check_output(out, overwrite, *result.inputs)
    hmax.save(result.model, out)
    classes = result.model.classes_
    click.echo(f"Wrote {out}: {len(classes)} classes, from {result.n_trained:,} images")
    click.echo(f"Classes: {', '.join(map(str, classes))}")
    if result.held_out is None:
        return
    scored = f"over {result.folds} folds of cross-validation"
    scored = scored if result.folds else f"on {len(result.names):,} test images"
    click.echo(f"Balanced accuracy {scored}: {result.score:.3f} (chance {1 / len(classes):.3f})")
    for label in classes:
        guesses = result.held_out[result.labels == label]
        click.echo(f"  {label}: {(guesses == label).sum():,} of {len(guesses):,} correct")
