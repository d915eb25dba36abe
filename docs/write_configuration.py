"""Writes configuration.md from the settings themselves. Run it after changing one."""

import json
import typing
from itertools import groupby
from pathlib import Path

from distmodels.config import Config, setting_keys

PAGE = Path(__file__).with_name("configuration.md")
INTRODUCTION = """\
# Configuration

<!-- Written by write_configuration.py. -->

Flags, `--set`, a TOML file, Python keywords and Prefect parameters all set the same keys. `--set` wins over a flag,
and a flag over the file. Values are TOML, and a bare word is a string.

```sh
printf 'models = ["lsa"]\\n[lsa]\\ndim = 50\\n' > run.toml
distmodels run corpus/ out/ --config run.toml --seed 1 --set lsa.weighting=bm25
```
"""


def choices(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return list(typing.get_args(annotation))
    return [choice for part in typing.get_args(annotation) for choice in choices(part)]


def row(key, field, default):
    unnamed = [choice for choice in choices(field.annotation) if f"`{choice}`" not in field.description]
    options = f" Takes {', '.join(f'`{choice}`' for choice in choices(field.annotation))}." if unnamed else ""
    shown = "" if default is None else f"`{json.dumps(default)}`"
    return f"| `{key}` | {shown} | {field.description.replace('|', '&#124;')}{options} |"


def page():
    defaults, lines = Config().model_dump(mode="json"), [INTRODUCTION]
    keys = sorted(setting_keys(), key=lambda pair: "." in pair[0])
    for section, members in groupby(keys, lambda pair: pair[0].rpartition(".")[0]):
        values = defaults[section] if section else defaults
        lines += [f"## {section or 'General'}", "", "| Key | Default | Meaning |", "|---|---|---|"]
        lines += [*(row(key, field, values[key.rpartition(".")[2]]) for key, field in members), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
