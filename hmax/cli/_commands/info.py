"""`hmax info`."""

from contextlib import suppress

import click

import hmax


@click.command()
@click.argument("model", required=False)
def command(model: str | None) -> None:
    """Show the version, kernel variant and threads.

    With MODEL, a name or a model file, show its settings and layers instead.
    """
    if model is None:
        kernels = hmax.kernel_info()
        facts = {
            "version": hmax.__version__,
            "kernels": f"{kernels['variant']} (available: {', '.join(kernels['available'])})",
            "threads": f"{kernels['threads']} ({'OpenMP' if kernels['openmp'] else 'thread pool'})",
        }
    else:
        from hmax._workflows.settings import describe, open_model, preparation_of

        loaded = open_model(model)
        facts = describe(loaded) | preparation_of(loaded).given()
        with suppress(AttributeError):  # a detector has none, and nor has an unfitted classifier
            facts["layers"] = ", ".join(loaded.layers)
        if hasattr(loaded, "classes_"):
            facts["classes"] = ", ".join(map(str, loaded.classes_))
    for name, value in facts.items():
        click.echo(f"{name}: {value}")
