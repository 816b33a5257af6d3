"""The plugin's commands."""

import typer

app = typer.Typer()
