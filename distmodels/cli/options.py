"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

lazy from distmodels.config import Config, make_config, parse_assignment, read_toml

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*decorators: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _columns(context: Any, parameter: Any, names: tuple[str, ...]) -> str | tuple[str, ...] | None:
    return names[0] if len(names) == 1 else names or None


setting_options = together(
    click.option("--config", "config_file", metavar="FILE.toml", help="Settings. Flags and --set override them."),
    click.option("--set", "assignments", metavar="KEY=VALUE", multiple=True, help="One setting, as lda.topics=50."),
)
input_options = together(
    click.option(
        "--text-column", metavar="NAME", multiple=True, callback=_columns, help="Default: text. Repeat to join several."
    ),
    click.option("--id-column", metavar="NAME", help="Default: id, if there is one. `none` numbers the rows."),
    click.option("--where", metavar="FILTER", help="Keep only some rows, as in: split == 'train'."),
    click.option("--encoding", metavar="NAME", help="Of CSV, TSV, JSON Lines and text files. Default: utf-8."),
    click.option("--delimiter", metavar="CHAR", help="Between cells. Default: a comma in CSV, a tab in TSV."),
)
cluster_options = together(
    click.option("--workers", type=int, metavar="N", help="Local workers. Default: one a core."),
    click.option("--memory-limit", metavar="SIZE", help="Memory for each local worker, as 2GB."),
    click.option("--scheduler", metavar="ADDRESS", help="Use this Dask cluster instead of starting one."),
    click.option("--prefect", is_flag=True, help="Run as a Prefect flow."),
)


def setting_layers(config_file: str | None, assignments: tuple[str, ...], **flags: Any) -> list[dict[str, Any]]:
    """The file, then the flags that were given, then each --set."""
    given = {name: value for name, value in flags.items() if value is not None and value is not False}
    return [read_toml(config_file) if config_file else {}, given, *map(parse_assignment, assignments)]


def config_from(**options: Any) -> Config:
    return make_config(*setting_layers(**options))
