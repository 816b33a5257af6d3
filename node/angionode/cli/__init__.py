"""The commands, and the start and stop of the node and of a worker."""

from angionode.cli.app import main

__all__ = ["main"]
