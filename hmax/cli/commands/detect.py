"""`hmax detect`."""

import json
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import Any

import click

import hmax
from hmax.cli import options


@click.command()
@options.paths
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of CSV.")
@options.output("Write to this .json or .csv file instead of printing.", required=False)
@click.option(
    "--draw",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Also save each image there, as NAME-boxes.png, with its boxes drawn on it.",
)
@click.option(
    "--min-size",
    type=click.FloatRange(min=12),
    metavar="PIXELS",
    help="The narrowest box to look for. Larger is quicker.  [default: about 30]",
)
@click.option(
    "--threshold",
    type=click.FloatRange(-3, 1000),
    metavar="SCORE",
    help="The lowest score to report.  [default: the model's own]",
)
@click.option("--model", "-m", metavar="FILE", help="A saved hmax.Detector.  [default: faces]")
@options.running
def command(
    paths: tuple[str, ...],
    as_json: bool,
    out: str | None,
    overwrite: bool,
    draw: Path | None,
    model: str | None,
    n_threads: int | None,
    quiet: bool,
    **settings: Any,
) -> None:
    """Find faces in photographs, and give a box and a score for each.

    Each PATH is an image or a folder of images. A box is x0, y0, x1, y1 in pixels.

    \b
      hmax detect party.jpg --json
      hmax detect photos/ -o faces.csv --draw boxed/
    """
    from hmax.files.atomic import atomic_write, check_output
    from hmax.files.image_set import ImageSet, Preparation
    from hmax.plots.boxes import draw_boxes
    from hmax.workflows.settings import progress_bar

    if out is not None:
        suffix = Path(out).suffix.lower()
        if suffix not in ((".json",) if as_json else (".json", ".csv")):
            raise click.UsageError(f"{out} must end in .json{'' if as_json else ' or .csv'}")
        check_output(out, overwrite)
        as_json = suffix == ".json"
    images = ImageSet(paths)
    detector = _load(model).set_params(n_threads=n_threads)
    pictures = [] if draw is None else _picture_paths(images.names, draw)
    for path in pictures:
        path.parent.mkdir(parents=True, exist_ok=True)
        check_output(path, overwrite)

    rows, n_failed = [], 0
    for index, (name, item) in enumerate(
        progress_bar(not quiet, images.items(), total=len(images))
    ):
        try:
            image = Preparation()(name, item)
            found = detector.detect(image, **settings)
        except (ValueError, OSError) as error:  # one bad file must not cost the others' results
            click.echo(f"Error: {error}", err=True)
            n_failed += 1
            continue
        rows += [{"image": name, "box": box, "score": round(score, 3)} for box, score in found]
        if pictures:
            with atomic_write(pictures[index]) as stream:
                draw_boxes(image, found).save(stream, "PNG", compress_level=1)

    if n_failed < len(images):
        _report(rows, as_json, out)
    if n_failed:
        raise click.ClickException(f"{n_failed:,} of {len(images):,} images were not searched")


def _load(model: str | None) -> Any:
    from hmax.detection._faces import face_detector

    detector = face_detector() if model is None else hmax.load(model)
    if not (isinstance(detector, hmax.Detector) and hasattr(detector, "stages_")):
        raise ValueError(f"{model} holds no fitted detector; fit an hmax.Detector and save it")
    return detector


def _picture_paths(names: list[str], folder: Path) -> list[Path]:
    """Images whose names agree, even but for case, are numbered."""
    seen: Counter[str] = Counter()
    paths = []
    for name in names:
        stem = PurePosixPath(name).stem
        seen[stem.casefold()] += 1
        count = seen[stem.casefold()]
        paths.append(folder / f"{stem}-boxes{f'-{count}' if count > 1 else ''}.png")
    return paths


def _report(rows: list[dict[str, Any]], as_json: bool, out: str | None) -> None:
    from hmax.files.atomic import atomic_write
    from hmax.files.tables import csv_line, csv_start

    if as_json:
        text = "[" + ",\n ".join(map(json.dumps, rows)) + "]"
    else:
        lines = [
            ",".join([csv_line([row["image"]]), *map(str, row["box"]), str(row["score"])])
            for row in rows
        ]
        text = "\n".join(["image,x0,y0,x1,y1,score", *lines])
    if out is None:
        click.echo(text)
        return
    with atomic_write(out) as stream:
        stream.write(csv_start([text]) + f"{text}\n".encode())
    click.echo(f"Wrote {out}: {len(rows):,} detections")
