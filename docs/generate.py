"""Writes reference/commands.md from the command line's own help. `make docs` runs it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from inspect import cleandoc
from pathlib import Path
from typing import Any

import typer

from app.cli.main import build_cli

PAGE = Path(__file__).parent / "reference/commands.md"
OPENING = """\
# Commands

<!-- `make docs` writes this page from the help texts in app/cli. Edit those, not this. -->

This page lists every `scarf` command with its arguments and flags. `scarf COMMAND --help` prints
the same descriptions. `scarf --version` prints the release, and `scarf --install-completion` sets
up tab completion for your shell. [Configuration](configuration.md) lists the keys of the `--config`
file and the environment variables.
"""
EVERYDAY = 5  # a flag of more commands than this is described once, even if it has no panel

# Typer's commands and parameters are Click's in some releases and its own in others, so this
# reads only the attributes that both have.
Command = Parameter = Any


def commands(command: Command, name: str = "scarf") -> Iterator[tuple[str, Command]]:
    if not hasattr(command, "commands"):
        yield name, command
    for verb, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{name} {verb}")


def render() -> str:
    jobs: dict[str, dict[str, Command]] = {}
    for verb, command in typer.main.get_command(build_cli()).commands.items():
        jobs.setdefault(command.rich_help_panel, {}).update(commands(command, f"scarf {verb}"))
    found = {name: command for job in jobs.values() for name, command in job.items()}
    parameters = [flag for command in found.values() for flag in command.params]
    uses = Counter(map(_row, parameters))
    panels = {
        _row(flag): flag.rich_help_panel or "General"
        for flag in parameters
        if uses[_row(flag)] > (1 if flag.rich_help_panel else EVERYDAY) and not _is_argument(flag)
    }
    parts = [OPENING.rstrip()]
    for title, job in jobs.items():
        parts.append(f"\n| {title} | Purpose |\n|---|---|")
        for name, command in job.items():
            parts.append(f"| [`{name}`](#{_anchor(name)}) | {command.help.splitlines()[0]} |")
    for name, command in found.items():
        parts += _section(name, command, panels)
    parts.append("\n## Shared flags\n\nEach command's section says which of these it takes.")
    for panel in dict.fromkeys(panels.values()):
        parts += [f"\n### {panel}", _table(row for row in panels if panels[row] == panel)]
    return "\n".join(parts) + "\n"


def _section(name: str, command: Command, panels: dict[str, str]) -> Iterator[str]:
    yield f"\n## {name}\n\n{cleandoc(command.help)}"
    if rows := [row for row in map(_row, command.params) if row not in panels]:
        yield _table(rows)
    shared: dict[str, list[str]] = {}
    for flag in command.params:
        if panel := panels.get(_row(flag)):
            shared.setdefault(panel, []).append(f"`{flag.opts[0]}`")
    if shared:
        yield "\nIt takes these shared flags:\n"
    for panel, flags in shared.items():
        yield f"- [{panel}](#{_anchor(panel)}): {', '.join(flags)}"


def _table(rows: Iterable[str]) -> str:
    return "\n".join(["", "| Argument or flag | Default | Meaning |", "|---|---|---|", *rows])


def _row(parameter: Parameter) -> str:
    cells = f"`{_spelling(parameter)}`", _default(parameter), parameter.help.replace("*", "`*`")
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _spelling(parameter: Parameter) -> str:
    value = parameter.metavar or parameter.name.rpartition("_")[2].upper()
    if _is_argument(parameter):
        return value
    names = ", ".join([*parameter.opts, *parameter.secondary_opts])
    return names if parameter.is_flag else f"{names} {value}"


def _default(parameter: Parameter) -> str:
    if parameter.required:
        return "required"
    if isinstance(parameter.show_default, str):
        return parameter.show_default
    if parameter.default is None or parameter.default is False:
        return ""
    value = "on" if parameter.default is True else f"`{parameter.default}`"
    return f"`{parameter.envvar}`, or else {value}" if parameter.envvar else value


def _is_argument(parameter: Parameter) -> bool:
    return parameter.param_type_name == "argument"


def _anchor(heading: str) -> str:
    return heading.lower().replace(" ", "-")


if __name__ == "__main__":
    PAGE.write_text(render())
