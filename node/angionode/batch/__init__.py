"""`analyze`: files in, folders of results out, with no network."""

import atexit
import itertools
import json
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from angionode.errors import SetupError
from angionode.inputs import Input
from angionode.inputs.discovery import find_inputs
from angionode.results.folder import RESULT, Status, overall, read_results
from angionode.runtime.devices import Device
from angionode.runtime.process import TIME_LIMIT, AnalysisProcess, ProcessSetup

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Result:
    """The outcome for one input. `data` is its result.json; the other files lie in `folder`."""

    input: Path
    folder: Path
    status: Status
    reason: str | None
    data: Mapping[str, Any]


_workers: list[AnalysisProcess] = []
_lock = threading.Lock()
os.register_at_fork(after_in_child=_workers.clear)


@atexit.register
def _close_worker() -> None:
    while _workers:
        _workers.pop().close()


def _worker(setup: ProcessSetup) -> AnalysisProcess:
    """The models stay loaded from one call to the next."""
    if not _workers or _workers[0].setup != setup:
        _close_worker()
        _workers.append(AnalysisProcess(setup))
    return _workers[0]


def _folder_for(source: Input, out: Path) -> Path:
    """OUT/STEM, or OUT/STEM-2 and so on where that holds anything but this same input's earlier results."""
    stem = source.stem.lstrip(".")[:200] or "input"
    for attempt in itertools.count(1):
        folder = out / (stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            if not folder.exists() or json.loads((folder / RESULT).read_text())["input"] == str(source):
                break
        except (OSError, ValueError, LookupError, TypeError):
            continue
    return folder


def _answer(source: Input, out: Path, setup: ProcessSetup) -> Result:
    with _lock, tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as scratch:
        fresh = Path(scratch) / "answer"
        _worker(setup).answer(source, fresh)
        folder = _folder_for(source, out)
        shutil.rmtree(folder, ignore_errors=True)
        fresh.rename(folder)
    records = read_results(folder)
    return Result(source.path, folder, *overall(records), records[0])


def analyze(
    paths: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    plugins: Sequence[str] | None = None,
    time_limit: float = TIME_LIMIT,
    device: Device = "auto",
    on_result: Callable[[Result, int], None] | None = None,
) -> list[Result]:
    """Analyse DICOM files, stills, videos and folders, and write a folder of results for each into `out`.

    A bad input does not raise: its Result has the status "failed" and a reason.

    Args:
        paths: One path or several. Folders are searched; a DICOMDIR stands for the files that it lists.
        out: Where to write. An input's earlier results there are replaced.
        options: For each plugin by name, its options, such as {"coronary": {"method": "yolo-angio"}}.
        plugins: The plugins to run; by default all that are installed.
        time_limit: Seconds after which one input fails.
        device: "cpu" keeps off the GPU, and "cuda" insists on it.
        on_result: Called with each Result as it is ready, and the number of inputs.

    Raises:
        SetupError: A plugin or an option is unknown, a demanded GPU is missing, or `out` cannot be written.
    """
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    out = Path(out).absolute()
    setup = ProcessSetup(
        plugins and tuple(plugins), {k: dict(v) for k, v in (options or {}).items()}, time_limit, device
    )
    results = []
    try:
        sources = find_inputs(map(Path, given), out).inputs
        out.mkdir(parents=True, exist_ok=True)
        for source in sources:
            results.append(_answer(source, out, setup))
            if on_result:
                on_result(results[-1], len(sources))
    except OSError as error:
        raise SetupError(f"{error.filename or out}: {error.strerror}") from error
    return results
