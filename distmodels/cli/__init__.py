"""The `distmodels` command. Commands import the package lazily, so that --help answers at once."""

import gc
import os
import signal
import sys
from importlib import import_module

import click

from distmodels.errors import DistmodelsError
from distmodels.printable import plain

# Each module lists its click commands in COMMANDS.
_MODULES = ("training", "applying", "questions", "evaluating", "exporting", "versions")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="distmodels")
def cli() -> None:
    """Train LSA, LDA, Swivel and their family on a text corpus, and put the results to work."""


for _module in _MODULES:
    for _command in import_module(f"distmodels.cli.{_module}").COMMANDS:
        cli.add_command(_command)


def run_command(command: click.Command) -> None:
    """Run a command as the whole process, with the documented exit statuses and no traceback for a known failure."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    gc.set_threshold(1_000_000, 50, 100)  # the imports make many objects and no garbage
    try:
        command.main(standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(2)
    except click.Abort, KeyboardInterrupt:
        click.echo("Stopped. The same command resumes the work.", err=True)
        os._exit(130)  # a worker thread may still be inside a kernel, and Python would wait for it
    except DistmodelsError as error:
        click.echo(f"Error: {plain(' '.join([str(error), *getattr(error, '__notes__', ())]))}", err=True)
        sys.exit(error.exit_status)
    except PermissionError as error:
        click.echo(f"Error: {plain(str(error))}. Check the permissions or credentials.", err=True)
        sys.exit(2)
    finally:
        gc.freeze()  # spares the collection at exit


def main() -> None:
    run_command(cli)
