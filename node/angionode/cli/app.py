"""The command line. Each command imports what it needs when it runs, so that --help is quick."""

import json
import logging
import sys
from collections import Counter
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated, Any

import typer

from angionode import about, logs
from angionode.errors import AngionodeError, SetupError

app = typer.Typer(
    help=f"Reads coronary angiograms and returns DICOM SEG, SR and a key image. {about.NOTICE}",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # rich would double the time of --help
    pretty_exceptions_enable=False,
)

Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of settings.")]
To = Annotated[list[str] | None, typer.Option(metavar="AE@HOST:PORT", help="Where results go.")]
DataDir = Annotated[Path | None, typer.Option(metavar="DIR", help="Spool and jobs.", show_default="angionode-data")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(about.NAME, about.VERSION)
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Options before the command."""


@app.command()
def serve(
    config: Config = None,
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="AE@NETWORK", help="An allowed sender. Needed beyond loopback.")
    ] = None,
    port: Annotated[int | None, typer.Option(help="The DICOM port.", show_default="11112")] = None,
    ae_title: Annotated[str | None, typer.Option(help="The node's AE title.", show_default="ANGIONODE")] = None,
    to: To = None,
    data_dir: DataDir = None,
    http_port: Annotated[int | None, typer.Option(help="The pages and STOW-RS.", show_default="8080")] = None,
) -> None:
    """Run the DICOM node."""
    from angionode.settings import load_settings

    settings = load_settings(
        config, host=host, allow=allow, port=port, ae_title=ae_title, to=to, data_dir=data_dir, http_port=http_port
    )
    from angionode.cli.serve import run_node

    logs.configure(logging.INFO, settings.log_format)
    run_node(settings)


def _setting(assignment: str) -> tuple[str, str, Any]:
    key, equals, value = assignment.partition("=")
    plugin, dot, option = key.partition(".")
    if not (equals and dot):
        raise SetupError(f"--set takes PLUGIN.OPTION=VALUE, not {assignment!r}")
    try:
        return plugin, option, json.loads(value)
    except ValueError:
        return plugin, option, value


@app.command()
def analyze(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="DICOM, pictures, videos, zips or folders.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets a folder of results for each input.")],
    method: Annotated[str | None, typer.Option(help="The first plugin's method, such as yolo-angio.")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="PLUGIN.OPTION=VALUE", help="A plugin's option.")
    ] = None,
    frame: Annotated[int | None, typer.Option(metavar="N", help="Read this frame, from 1, and choose none.")] = None,
    catheter: Annotated[
        str | None, typer.Option(metavar="6F", help="Calibrate on a catheter of this size, if the header has no scale.")
    ] = None,
    mm_per_pixel: Annotated[float | None, typer.Option(metavar="X", help="The scale, if the header has none.")] = None,
    picture_runs: Annotated[
        bool, typer.Option("--picture-runs", help="Take a folder of numbered pictures as the frames of one run.")
    ] = False,
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Runs at once.", show_default="one on each core, for a cohort"),
    ] = None,
    config: Config = None,
) -> None:
    """Analyse files, with no network. Exits with 1 if any input failed."""
    from angionode import batch
    from angionode.progress import progress_bar
    from angionode.registry import plugin_entries
    from angionode.settings import load_settings

    settings = load_settings(config)
    changes = [_setting(assignment) for assignment in assignments or []]
    flags = {"method": method, "frame": frame, "catheter": catheter, "mm_per_pixel": mm_per_pixel}
    first = plugin_entries(settings.plugins)[0].name
    changes += [(first, option, value) for option, value in flags.items() if value is not None]
    if catheter:
        settings.options.get(first, {}).pop("mm_per_pixel", None)  # it would win over the flag
    for plugin, option, value in changes:
        settings.options.setdefault(plugin, {})[option] = value
    passed_over: list[str] = []
    with progress_bar() as bar:
        task = bar.add_task("Analysing", total=None)

        def report(result: batch.Result, total: int) -> None:
            detail = f"{result.reason} ({result.folder})" if result.reason else result.folder / "overlay.png"
            print(f"{result.input.name}: {result.status}{' earlier' * result.reused}: {detail}", flush=True)
            bar.update(task, total=total, advance=1)

        results = batch.analyze(
            paths,
            out,
            options=settings.options,
            plugins=settings.plugins,
            time_limit=settings.time_limit,
            device=settings.device,
            workers=workers,
            picture_runs=picture_runs,
            on_result=report,
            on_passed_over=passed_over.append,
        )
    counts = Counter(result.status for result in results)
    print(f"The studies and the tables are in {out.absolute()}")
    print(f"{counts['analyzed']} analyzed, {counts['skipped']} skipped, {counts['failed']} failed. {about.NOTICE}")
    for line in passed_over:
        print(line)
    raise typer.Exit(1 if counts["failed"] else 0)


@app.command()
def review(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that analyze wrote.")],
    http_port: Annotated[int, typer.Option(min=0, max=65535, help="The pages' port.", show_default="a free one")] = 0,
    config: Config = None,
) -> None:
    """Check, correct and sign results in a browser. Prints the link to open."""
    from angionode.settings import load_settings

    settings = load_settings(config)
    from angionode.cli.review import run_review

    run_review(folder, http_port, settings)


@app.command()
def demo(
    file: Annotated[Path | None, typer.Argument(help="An XA DICOM file; by default a drawn study.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to put what comes back.")] = Path("angionode-demo"),
    wait: Annotated[
        bool | None, typer.Option(help="Keep the review pages open until Ctrl-C.", show_default="in a terminal")
    ] = None,
) -> None:
    """Try a node on loopback. Starts it and a receiver, sends a study, and offers its review pages."""
    from angionode.cli.demo import run_demo

    raise typer.Exit(
        0 if run_demo(file, out, sys.stdin.isatty() and sys.stdout.isatty() if wait is None else wait) else 1
    )


@app.command()
def worker(config: Config = None, data_dir: DataDir = None) -> None:
    """Analyse a node's runs on a further machine. Needs the node's PostgreSQL database and data folder."""
    from angionode.cli.worker import work
    from angionode.settings import load_settings

    settings = load_settings(config, data_dir=data_dir)
    logs.configure(logging.INFO, settings.log_format)
    work(settings)


@app.command()
def check(
    file: Annotated[Path | None, typer.Argument(help="The same as --config.", show_default=False)] = None,
    config: Config = None,
    to: To = None,
    data_dir: DataDir = None,
) -> None:
    """Test the settings, the models and every destination. Exits with 1 if anything fails."""
    from angionode.settings import load_settings

    settings = load_settings(config or file, to=to, data_dir=data_dir)
    from angionode.cli.check import run_checks

    print("ok      settings")
    faults = 0
    for name, sound, found in run_checks(settings):
        print(f"{'ok' if sound else 'FAILED':8}{name}: {found}", flush=True)
        faults += not sound
    raise typer.Exit(1 if faults else 0)


@app.command()
def jobs(
    config: Config = None,
    data_dir: DataDir = None,
    retry: Annotated[
        list[str] | None, typer.Option(metavar="JOB", help="Analyse a failed run again, or send what is owed now.")
    ] = None,
    dismiss: Annotated[
        list[str] | None, typer.Option(metavar="JOB", help="A failure or a superseded result has been dealt with.")
    ] = None,
    studies: Annotated[bool, typer.Option("--studies", help="List the studies' summaries in place of runs.")] = False,
    every: Annotated[bool, typer.Option("--all", help="List all, and not only the newest hundred.")] = False,
    patients: Annotated[bool, typer.Option("--patients", help="Show each run's patient.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list of all.")] = False,
) -> None:
    """List or retry a node's runs. Oldest first, with their findings and deliveries."""
    from angionode.cli import listing
    from angionode.settings import load_settings

    settings = load_settings(config, data_dir=data_dir)
    source, most = listing.Listing(settings), -1 if every or as_json else listing.NEWEST
    if retry or dismiss:
        count = len(rows := source.change(retry or [], dismiss or []))
    else:
        rows, count = source.studies(most) if studies else source.runs(most)
    if as_json:
        return print(listing.as_json(rows, patients))
    lines = listing.in_words(rows, patients)
    if not (studies or retry or dismiss):
        lines += source.remarks()
    if len(rows) < count:
        lines.append(f"These are the newest {len(rows)}. --all lists every one.")
    return print(*lines, f"{count} in {settings.data_dir.absolute()}", sep="\n")


@app.command()
def link(config: Config = None, data_dir: DataDir = None) -> None:
    """Print a link that signs a browser in to the node's pages. Run it as the node's user."""
    from angionode.settings import load_settings
    from angionode.store.spool import Spool
    from angionode.web.link import sign_in_link

    print(sign_in_link(Spool(load_settings(config, data_dir=data_dir).data_dir).existing()))


@app.command()
def health(config: Config = None, data_dir: DataDir = None) -> None:
    """Exit with 0 if a node or a worker on this host is alive. For a container's health check."""
    from angionode.settings.loading import load_data_dir
    from angionode.store.heartbeats import alive_here
    from angionode.store.spool import Spool

    alive = alive_here(Spool(load_data_dir(config, data_dir)))
    print("alive" if alive else "no node or worker on this host is using the data folder")
    raise typer.Exit(0 if alive else 1)


def main() -> None:
    for entry in entry_points(group="angionode.commands"):
        app.add_typer(entry.load())
    logs.configure(logging.WARNING)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # file names are any bytes
    try:
        app(prog_name=about.NAME)
    except (AngionodeError, OSError) as error:
        print(f"{about.NAME}: {error}", file=sys.stderr)
        sys.exit(2)
