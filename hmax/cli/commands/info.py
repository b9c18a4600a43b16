"""`hmax info`."""

import click

import hmax


@click.command()
@click.argument("model", required=False)
def command(model: str | None) -> None:
    """Show the version, kernel variant and threads.

    With MODEL, show the settings in that model file instead.
    """
    if model is None:
        kernels = hmax.kernel_info()
        facts = {
            "version": hmax.__version__,
            "kernels": f"{kernels['variant']} (available: {', '.join(kernels['available'])})",
            "threads": f"{kernels['threads']} ({'OpenMP' if kernels['openmp'] else 'thread pool'})",
        }
    else:
        from hmax.workflows.settings import describe

        loaded = hmax.load(model)
        facts = describe(loaded) | getattr(loaded, "preparation_", {})
        if hasattr(loaded, "classes_"):
            facts["classes"] = ", ".join(map(str, loaded.classes_))
    for name, value in facts.items():
        click.echo(f"{name}: {value}")
