"""The `hmax` command. Each module of `_commands` holds one subcommand, named `command`."""

import io
import pkgutil
import re
import sys
import warnings
from importlib import import_module
from typing import Any

import click

import hmax
from hmax.cli import _commands as commands


class _Group(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A range may be typed as two numbers, as well as with a comma."""
        while "--pixel-range" in args[:-2]:
            at = args.index("--pixel-range")
            count = 1 if "," in args[at + 1] else 2
            value = ",".join(args[at + 1 : at + 1 + count])
            args = [*args[:at], f"--pixel-range={value}", *args[at + 1 + count :]]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Report the library's complaints about input without a traceback."""
        # Windows gives a pipe its old code page, in which many file names cannot be written.
        if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: click.echo(self._in_flags(text), err=True)
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # click ends quietly when the reader has gone
            except (ValueError, OSError, MemoryError) as error:
                raise click.ClickException(self._in_flags(error)) from error

    def _in_flags(self, message: object) -> str:
        """The library writes a parameter as `name`. Here it is the option that stands for it."""
        options = (option for command in self.commands.values() for option in command.params)
        flags = {option.name: max(option.opts, key=len) for option in options}
        flags = {name: flag for name, flag in flags.items() if flag.startswith("--")}
        return re.sub(r"`(\w+)`", lambda found: flags.get(found[1], found[0]), str(message))


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(hmax.__version__)
def main() -> None:
    """The HMAX models of visual cortex: features, RDMs, classifiers and face detection."""


for module in pkgutil.iter_modules(commands.__path__):
    main.add_command(import_module(f"{commands.__name__}.{module.name}").command, module.name)
