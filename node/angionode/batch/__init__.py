"""`analyze`: files in, folders of results out, with no network."""

import atexit
import hashlib
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from angionode import about
from angionode.batch.output import Output, locked, scratch
from angionode.batch.studies import runs_by_study, update_study
from angionode.errors import AngionodeError, SetupError
from angionode.inputs import Input
from angionode.inputs.discovery import find_inputs
from angionode.results.folder import Status, overall, read_results
from angionode.runtime.devices import Device
from angionode.runtime.process import TIME_LIMIT, AnalysisProcess, ProcessSetup

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Result:
    """The outcome for one input. `data` is its result.json; the other files lie in `folder`.

    `reused` is True if the folder already held this outcome, so that nothing was analysed.
    """

    input: Path
    folder: Path
    status: Status
    reason: str | None
    data: Mapping[str, Any]
    reused: bool = False


_processes: list[AnalysisProcess] = []
_lock = threading.Lock()
os.register_at_fork(after_in_child=_processes.clear)


@atexit.register
def _close_process() -> None:
    while _processes:
        _processes.pop().close()


@contextmanager
def _process(setup: ProcessSetup) -> Iterator[AnalysisProcess]:
    """The models stay loaded from one call to the next."""
    with _lock:
        if not _processes or _processes[0].setup != setup:
            _close_process()
            _processes.append(AnalysisProcess(setup))
        yield _processes[0]


class _Terminated(BaseException):
    pass


@contextmanager
def _tidy_on_sigterm() -> Iterator[None]:
    """Stop the analysis process and remove the draft before SIGTERM ends this one. A caller's own handler stays."""

    def unwind(number: int, frame: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise _Terminated

    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    except _Terminated:
        _close_process()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
        raise SystemExit(128 + signal.SIGTERM) from None  # a container's first process outlives the signal
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _analyse(source: Input, output: Output, out: Path, process: AnalysisProcess) -> Result:
    content, plugins = source.digest(), [(each.name, each.version, each.options) for each in process.plugins]
    analysis = hashlib.sha256(repr((about.VERSION, plugins)).encode()).hexdigest()[:24]
    if done := next((each for each in output.earlier(source, content) if each.is_done(analysis)), None):
        entry = output.moved(done, source)
    else:
        with scratch(out) as draft:
            process.analyse(source, draft)
            failed = overall(read_results(draft))[0] == "failed"
            entry = output.add(source, content, None if failed else analysis, draft)
    records = read_results(entry.folder)
    return Result(source.path, entry.folder, *overall(records), records[0], reused=done is not None)


def _write_tables(out: Path) -> None:
    from angionode.batch.tables import write_tables

    write_tables(out)


def _summarise(out: Path, call: Callable[..., None]) -> None:
    """A study that cannot be summarised costs no other study its summary, and raises once the tables are written."""
    faults = []
    for name, runs in runs_by_study(out).items():
        try:
            call(update_study, out, name, runs)
        except AngionodeError as error:
            faults.append(f"the study of {runs[0]} has no new summary: {error}")
    call(_write_tables, out)
    if faults:
        raise AngionodeError("; ".join(faults))


def refresh(out: Path) -> None:
    """Bring the studies' summaries and the tables in `out` up to date, as after a reader has signed. Needs no model."""
    with locked(out):
        _summarise(out, lambda function, *arguments: function(*arguments))


def analyze(
    paths: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    plugins: Sequence[str] | None = None,
    time_limit: float = TIME_LIMIT,
    device: Device = "auto",
    picture_runs: bool = False,
    on_result: Callable[[Result, int], None] | None = None,
    on_passed_over: Callable[[str], None] | None = None,
) -> list[Result]:
    """Analyse DICOM files, stills, videos and folders into `out`: a folder for each, one for each study, and tables.

    A bad input does not raise: its Result has the status "failed" and a reason.

    Args:
        paths: One path or several. Folders and zips are searched.
        out: Where to write. An input that the same models and options have analysed there is not analysed again.
        options: For each plugin by name, its options, such as {"coronary": {"method": "yolo-angio"}}.
        plugins: The plugins to run; by default all that are installed.
        time_limit: Seconds after which one input fails.
        device: "cpu" keeps off the GPU, and "cuda" insists on it.
        picture_runs: Whether the numbered pictures of a folder are the frames of one run.
        on_result: Called with each Result as it is ready, and the number of inputs.
        on_passed_over: Called with a sentence that counts the files that were found and are no inputs, if any.

    Raises:
        SetupError: A plugin or an option is unknown, a demanded GPU is missing, or `out` cannot be written.
    """
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    out = Path(out).absolute()
    setup = ProcessSetup(
        plugins and tuple(plugins), {k: dict(v) for k, v in (options or {}).items()}, time_limit, device
    )

    def call(*request: Any) -> None:
        with _process(setup) as process:
            process.call(*request)

    results = []
    try:
        with _tidy_on_sigterm(), locked(out):
            with _process(setup):  # the models load while the inputs are searched for
                found, output = find_inputs(map(Path, given), out, picture_runs), Output(out)
            if on_passed_over and (passed_over := found.summary()):
                on_passed_over(passed_over)
            for source in found.inputs:
                with _process(setup) as process:
                    results.append(_analyse(source, output, out, process))
                if on_result:
                    on_result(results[-1], len(found.inputs))
            _summarise(out, call)
    except OSError as error:
        raise SetupError(f"{error.filename or out}: {error.strerror}") from error
    return results
