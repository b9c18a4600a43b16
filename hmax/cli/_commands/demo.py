from itertools import chain, count
from pathlib import Path

import click


@click.command()
@click.option(
    "-o",
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The figure, a PNG file. By default hmax-demo.png, numbered if that exists.",
)
@click.option("--overwrite", is_flag=True, help="Replace the file given with --out.")
def command(out: Path | None, overwrite: bool) -> None:
    """Learn to find rendered faces in clutter, and draw the result."""
    from hmax._files.atomic import atomic_write, check_output
    from hmax.experiments._demo import run_demo
    from hmax.plots._demo import plot_demo

    names = chain(["hmax-demo.png"], (f"hmax-demo-{number}.png" for number in count(2)))
    out = out or next(path for path in map(Path, names) if not path.exists())
    if out.suffix.lower() != ".png":
        raise ValueError(f"--out is {out}, but the figure is a PNG file; end the name with .png")
    check_output(out, overwrite)
    result = run_demo(report=click.echo)
    click.echo("\nROC area on faces in clutter")
    for system, area in result.areas.items():
        click.echo(f"  {system:<18}{area:.3f}")
    with atomic_write(out) as stream:
        plot_demo(
            result.examples, result.curves, result.areas, result.prototypes, result.matches
        ).savefig(stream, format="png", dpi=110)
    click.echo(f"\nWrote {out}")
