"""`hmax detect`."""

import json
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import Any

import click

import hmax
from hmax.cli import _options as options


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
@click.option(
    "--step", type=click.IntRange(min=1), default=1, metavar="N", help="Search every Nth frame."
)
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
    step: int,
    **settings: Any,
) -> None:
    """Find faces in photographs, and give a box and a score for each.

    Each PATH is an image, a movie or a folder. A box is x0, y0, x1, y1 in pixels.

    \b
      hmax detect party.jpg --json
      hmax detect photos/ -o faces.csv --draw boxed/
    """
    from hmax._files.atomic import check_output
    from hmax._workflows.settings import progress_bar

    if out is not None:
        suffix = Path(out).suffix.lower()
        if suffix not in ((".json",) if as_json else (".json", ".csv")):
            raise click.UsageError(f"{out} must end in .json{'' if as_json else ' or .csv'}")
        options.check_output(out, overwrite, *paths, model)
        as_json = suffix == ".json"
    images = hmax.open_images(paths, step=step)
    detector = _load(model).set_params(n_threads=n_threads)
    pictures = [] if draw is None else _picture_paths(images.names, draw)
    for path in pictures:
        path.parent.mkdir(parents=True, exist_ok=True)
        check_output(path, overwrite, images.paths)

    rows, n_unread, n_undrawn = [], 0, 0
    for index, image in enumerate(progress_bar(not quiet, images.singly(), total=len(images))):
        try:
            found = detector.detect(image, **settings)
        except (ValueError, OSError) as error:  # one bad file must not cost the others' results
            click.echo(f"Error: {error}", err=True)
            n_unread += 1
            continue
        [name] = image.names
        rows += [{"image": name, "box": box, "score": round(score, 3)} for box, score in found]
        try:
            if pictures:
                _draw(image, found, pictures[index])
        except Exception as error:  # nor must a picture that cannot be drawn
            click.echo(f"Error: {pictures[index]} was not drawn: {error}", err=True)
            n_undrawn += 1

    if n_unread < len(images):
        _report(rows, as_json, out)
    if n_unread or n_undrawn:
        count, undone = (n_unread, "searched") if n_unread else (n_undrawn, "drawn")
        raise click.ClickException(f"{count:,} of {len(images):,} images were not {undone}")


def _draw(image: Any, found: list[Any], path: Path) -> None:
    from PIL.PngImagePlugin import PngInfo

    from hmax._files.atomic import atomic_write
    from hmax._images.folders import OWN_PICTURE
    from hmax.plots.boxes import draw_boxes

    [pixels] = image.read(hmax.Preparation(colour=True, signed="allow"))
    mark = PngInfo()
    mark.add_text(*OWN_PICTURE)
    with atomic_write(path) as stream:
        draw_boxes(pixels, found).save(stream, "PNG", compress_level=1, pnginfo=mark)


def _load(model: str | None) -> Any:
    from hmax._workflows.faces import face_detector

    detector = face_detector() if model is None else hmax.load(model)
    if not (isinstance(detector, hmax.Detector) and hasattr(detector, "stages_")):
        raise ValueError(f"{model} holds no fitted detector; fit an hmax.Detector and save it")
    return detector


def _picture_paths(names: list[str], folder: Path) -> list[Path]:
    """Images whose names agree, even but for case, are numbered."""
    seen: Counter[str] = Counter()
    paths = []
    for name in names:
        file, _, frame = (
            name.removesuffix("]").rpartition("[") if name.endswith("]") else (name, "", "")
        )
        stem = PurePosixPath(file).stem + (frame and f"-{frame}")
        seen[stem.casefold()] += 1
        count = seen[stem.casefold()]
        paths.append(folder / f"{stem}-boxes{f'-{count}' if count > 1 else ''}.png")
    return paths


def _report(rows: list[dict[str, Any]], as_json: bool, out: str | None) -> None:
    from hmax._files.atomic import atomic_write
    from hmax._files.tables import csv_line, csv_start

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
