"""`analyze`: files in, folders of results out, with no network."""

import hashlib
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from angionode import about
from angionode.batch.output import Entry, Output, locked, scratch
from angionode.batch.studies import runs_by_study, update_study
from angionode.batch.workers import Workers, workers_for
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


class _Terminated(BaseException):
    pass


@contextmanager
def _tidy_on_sigterm() -> Iterator[None]:
    """Stop the analysis processes and remove the drafts before SIGTERM ends this one. A caller's own handler stays."""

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
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
        raise SystemExit(128 + signal.SIGTERM) from None  # a container's first process outlives the signal
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _result(source: Input, entry: Entry, reused: bool) -> Result:
    records = read_results(entry.folder)
    return Result(source.path, entry.folder, *overall(records), records[0], reused)


def _results(inputs: Sequence[Input], output: Output, workers: Workers, drafts: Path, ahead: int) -> Iterator[Result]:
    """Each input's result, in order, so that no folder's name depends on which run finished first.

    Up to `ahead` further inputs are under way meanwhile, each in a folder of its own in `drafts`.
    """
    plugins = [(each.name, each.version, each.options) for each in workers.plugins]
    analysis = hashlib.sha256(repr((about.VERSION, plugins)).encode()).hexdigest()[:24]

    def finish(source: Input, content: str, draft: Path, analysed: Future[None]) -> Result:
        analysed.result()
        failed = overall(read_results(draft))[0] == "failed"
        return _result(source, output.add(source, content, None if failed else analysis, draft), reused=False)

    begun: deque[Callable[[], Result]] = deque()
    for number, source in enumerate(inputs):
        content, draft = source.digest(), drafts / str(number)
        if done := next((each for each in output.earlier(source, content) if each.is_done(analysis)), None):
            begun.append(partial(_result, source, output.moved(done, source), reused=True))
        else:
            analysed = workers.submit(AnalysisProcess.analyse, source, draft)
            begun.append(partial(finish, source, content, draft, analysed))
        if len(begun) > ahead:
            yield begun.popleft()()
    while begun:
        yield begun.popleft()()


def _write_tables(out: Path) -> None:
    from angionode.batch.tables import write_tables

    write_tables(out)


def _summarise(out: Path, begin: Callable[..., Callable[[], None]]) -> None:
    """A study that cannot be summarised costs no other study its summary, and raises once the tables are written.

    `begin` takes a function and its arguments, and returns what finishes that call.
    """
    faults = []
    for run, finish in [(runs[0], begin(update_study, out, name, runs)) for name, runs in runs_by_study(out).items()]:
        try:
            finish()
        except AngionodeError as error:
            faults.append(f"the study of {run} has no new summary: {error}")
    begin(_write_tables, out)()
    if faults:
        raise AngionodeError("; ".join(faults))


def refresh(out: Path) -> None:
    """Bring the studies' summaries and the tables in `out` up to date, as after a reader has signed. Needs no model."""
    with locked(out):
        _summarise(out, partial)


def analyze(
    paths: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    plugins: Sequence[str] | None = None,
    time_limit: float = TIME_LIMIT,
    device: Device = "auto",
    workers: int | None = None,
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
        workers: How many runs to analyse at once. By default one, and for a cohort one on each core.
        picture_runs: Whether the numbered pictures of a folder are the frames of one run.
        on_result: Called with each Result as it is ready, and the number of inputs.
        on_passed_over: Called with a sentence that counts the files that were found and are no inputs, if any.

    Raises:
        SetupError: A plugin or an option is unknown, a demanded GPU is missing, or `out` cannot be written.
        AngionodeError: A plugin failed to summarise a study. All else has been written.
    """
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    out = Path(out).absolute()
    setup = ProcessSetup(
        plugins and tuple(plugins), {k: dict(v) for k, v in (options or {}).items()}, time_limit, device
    )
    results = []
    try:
        # The models load while the inputs are searched for.
        with _tidy_on_sigterm(), locked(out), scratch(out) as drafts, Workers(setup) as pool:
            found = find_inputs(map(Path, given), out, picture_runs)
            pool.spread(count := workers or workers_for(len(found.inputs), device))
            if on_passed_over and (passed_over := found.summary()):
                on_passed_over(passed_over)
            for result in _results(found.inputs, Output(out, found.inputs), pool, drafts, 4 * count - 3):
                results.append(result)
                if on_result:
                    on_result(result, len(found.inputs))
            _summarise(out, lambda *call: pool.submit(AnalysisProcess.call, *call).result)
    except OSError as error:
        raise SetupError(f"{error.filename or out}: {error.strerror}") from error
    return results
