"""The commands, and the start and stop of the node and of a worker."""

import sys

from angionode import about


def main() -> None:
    """Run the `angionode` command."""
    if sys.platform == "win32":
        print(f"{about.NAME}: {about.NOT_ON_WINDOWS}", file=sys.stderr)
        sys.exit(2)
    from angionode.cli import app

    app.main()
