"""`hmax train`."""

from typing import Any

import click

import hmax
from hmax.cli import _options as options

_MOST_SHOWN = 20  # classes in a confusion matrix that fits a terminal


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
@click.option(
    "--confusion",
    metavar="FILE",
    help="Write each class's scores and the confusion matrix to this .csv file.",
)
@options.dictionary
@options.reading
@options.running
def command(
    paths: tuple[str, ...],
    out: str,
    overwrite: bool,
    confusion: str | None,
    quiet: bool,
    **settings: Any,
) -> None:
    """Train a classifier, and cross-validate it.

    PATH is a folder with a subfolder for each class, one folder or stack for each class, or a CSV
    file with the columns `file` and `label`. Folders named train and test are a split.

    \b
      hmax train classes/ -o model.hmax
      hmax train stimuli/ --labels labels.csv -o model.hmax
    """
    from hmax._files.tables import check_suffix
    from hmax._workflows.training import train

    inputs = *paths, settings["labels"], settings["groups"]
    options.check_output(out, overwrite, *inputs)
    if confusion is not None:
        check_suffix(confusion, [".csv"])
        options.check_output(confusion, overwrite, *inputs, out)
    model = options.take_estimator(hmax.HMAXClassifier, settings)
    result = train(paths, model=model, progress=not quiet, **settings)
    options.check_output(out, overwrite, *result.inputs)
    hmax.save(result.model, out)
    classes = result.model.classes_
    click.echo(f"Wrote {out}: {len(classes)} classes, from {result.n_trained:,} images")
    click.echo(f"Classes: {', '.join(map(str, classes))}")
    if confusion is not None:
        result.save_confusion(confusion, overwrite=overwrite)
        click.echo(f"Wrote {confusion}")
    if result.held_out is None:
        return
    scored = f"over {result.folds} folds of cross-validation"
    scored = scored if result.folds else f"on {len(result.names):,} test images"
    click.echo(f"Balanced accuracy {scored}: {result.score:.3f} (chance {1 / len(classes):.3f})")
    counts, scores = result.confusion, result.by_class
    for index, label in enumerate(classes):
        line = f"  {label}: {counts[index, index]:,} of {scores['images'][index]:,} correct"
        rates = (f"{name} {scores[name][index]:.2f}" for name in ("recall", "precision"))
        click.echo(f"{line} ({', '.join(rates).replace('nan', 'none')})")
    if len(classes) <= _MOST_SHOWN:
        _print_confusion(list(map(str, classes)), counts)
    elif confusion is None:
        click.echo("The confusion matrix is too wide to print; --confusion FILE.csv writes it.")


def _print_confusion(names: list[str], counts: Any) -> None:
    click.echo("Confusion matrix (a row for each true class, a column for each class given):")
    margin, width = max(map(len, names)), 2 + len(str(max(counts.max(), len(names))))
    numbers = range(1, len(names) + 1)
    click.echo(" " * (margin + 5) + "".join(f"{number:{width}}" for number in numbers))
    for number, name, row in zip(numbers, names, counts, strict=True):
        click.echo(f"{number:4} {name:{margin}}" + "".join(f"{count:{width}}" for count in row))
