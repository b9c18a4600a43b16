"""The `hmax` command. Each module of `commands` holds one subcommand, named `command`."""

import pkgutil
from importlib import import_module
from typing import Any

import click

import hmax
from hmax.cli import commands


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Report the library's complaints about input without a traceback."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader has gone
        except (ValueError, OSError, MemoryError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(hmax.__version__)
def main() -> None:
    """The HMAX models of visual cortex: features, RDMs, classifiers and face detection."""


for module in pkgutil.iter_modules(commands.__path__):
    main.add_command(import_module(f"{commands.__name__}.{module.name}").command, module.name)
