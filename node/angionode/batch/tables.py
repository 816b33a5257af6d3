"""studies.csv, runs.csv and lesions.csv, for everything in an output folder. docs/results.md lists the columns."""

import csv
import io
import json
import logging
from codecs import BOM_UTF8
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, fields
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from angionode import about
from angionode.batch.output import STUDIES, publish, read_entries, scratch
from angionode.errors import SetupError
from angionode.provenance import Provenance
from angionode.results.folder import Record, latest, plugin_name, read_record, result_folders
from angionode.results.saved import plugin_class
from angionode.results.study import STUDY, STUDY_KEYS

log = logging.getLogger(__name__)

Row = Mapping[str, Any]
MAKER = ("version", "model", "notice")
STUDY_COLUMNS = (
    *("study", *STUDY_KEYS, "runs", "analyzed", "skipped", "failed"),
    *("lesions", "worst_percent", "dominance", "not_assessed", *MAKER),
)
RUN_COLUMNS = (
    *("run", "study", "input", "status", "reason", *(field.name for field in fields(Provenance)), "view", "artery"),
    *("key_frame", "lesions", "worst_percent", "not_assessed", "mm_per_pixel", "calibration", "revision", "reader"),
    *MAKER,
)
LESION_LEAD = (
    *("run", "study", "patient_id", "study_instance_uid", "study_date", "series_number", "sop_instance_uid"),
    *("acquired", "primary_angle", "secondary_angle", "view", "calibration", "revision", "lesion"),
)


class TableRun(NamedTuple):
    """A run's name, its folder of results, and its study's name if it has one."""

    name: str
    folder: Path
    study: str | None


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. An apostrophe keeps it text."""
    if isinstance(value, list):
        value = " ".join(map(str, value))
    is_formula = isinstance(value, str) and (value.lstrip().startswith(tuple("=+-@")) or value.startswith(("\t", "\r")))
    return f"'{value}" if is_formula else value


def as_csv(rows: Iterable[Sequence[Any]]) -> bytes:
    """UTF-8 with a byte order mark, which Excel needs and pandas skips."""
    text = io.StringIO()
    csv.writer(text).writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def _table(columns: Sequence[str], rows: Iterable[Row]) -> bytes:
    return as_csv([columns, *([row.get(column) for column in columns] for row in rows)])


def _lesion_columns(record: Record) -> Sequence[str]:
    try:
        return plugin_class(record).lesion_columns
    except SetupError:
        return ()


def _main_record(folder: Path) -> Record:
    """The latest revision of the first plugin that reports lesions, or else of the first plugin."""
    records = [read_record(latest(each)) for each in result_folders(folder)]
    return next(filter(_lesion_columns, records), records[0])


def _run_row(run: TableRun, record: Record) -> Row:
    source, calibration = Provenance(**record.get("source") or {}), record["calibration"] or {}
    analysed = record["status"] == "analyzed"
    return {
        **record,
        **asdict(source),
        "run": run.name,
        "study": run.study,
        "view": source.view,
        "key_frame": next(iter(record.get("key_frames", ())), None),
        "lesions": len(record["lesions"]) if analysed and _lesion_columns(record) else None,
        "mm_per_pixel": (calibration and calibration["mm_per_pixel"][1]) or None,
        "calibration": calibration.get("method"),
        "reader": (record.get("verified") or {}).get("reader"),
        "version": record["algorithm"]["version"],
        "model": record["algorithm"]["model"],
    }


def _study_row(name: str, rows: Sequence[Row], summary_folder: Path | None) -> Row:
    summary: Row = {}
    with suppress(FileNotFoundError):
        summary = json.loads((summary_folder / STUDY).read_text()) if summary_folder else {}
    statuses = Counter(each["status"] for each in summary.get("runs", rows))
    analysed = statuses["analyzed"] > 0
    return {
        **{key: rows[0][key] for key in (*STUDY_KEYS, "notice")},
        **{key: summary.get(key) for key in ("worst_percent", "dominance", "not_assessed")},
        **{status: statuses[status] for status in ("analyzed", "skipped", "failed")},
        **{key: sorted({row[key] for row in rows}) for key in ("version", "model")},
        "study": name,
        "runs": statuses.total(),
        "lesions": len(summary["lesions"]) if analysed and "lesions" in summary else None,
    }


def make_tables(runs: Iterable[TableRun], summaries: Mapping[str, Path]) -> dict[str, bytes]:
    """The three files by name. `summaries` has the folder of each study's summary, by the study's name."""
    run_rows, lesion_rows, of_study = [], [], defaultdict(list)
    lesion_columns: dict[str, Sequence[str]] = {}
    for run in runs:
        record = _main_record(run.folder)
        run_rows.append(row := _run_row(run, record))
        of_study[run.study].append(row)
        if columns := _lesion_columns(record):
            lesion_columns[plugin_name(record)] = columns
            lead = {key: row.get(key) for key in (*LESION_LEAD, *MAKER)}
            lesion_rows += [{**lead, "lesion": number, **each} for number, each in enumerate(record["lesions"], 1)]
    own = dict.fromkeys(column for columns in lesion_columns.values() for column in columns)
    studies = [_study_row(name, rows, summaries.get(name)) for name, rows in of_study.items() if name]
    return {
        "studies.csv": _table(STUDY_COLUMNS, studies),
        "runs.csv": _table(RUN_COLUMNS, run_rows),
        "lesions.csv": _table((*LESION_LEAD, *own, *MAKER), lesion_rows),
    }


def _names(name: str) -> Iterator[str]:
    yield name
    yield from (name.replace(".", f"-{number}.") for number in count(2))


def _is_free_or_ours(path: Path) -> bool:
    """A user's table of the same name is kept, and so is ours once a user has added a column."""
    if not path.is_file():
        return not path.exists()
    with path.open("rb") as file:
        header = file.readline(4096)
    return header.startswith((BOM_UTF8 + b"run,study,", BOM_UTF8 + b"study,patient_id,")) and header.endswith(
        ",".join(MAKER).encode() + b"\r\n"
    )


def write_tables(out: Path) -> None:
    """Write the three files for all that `analyze` has put into `out`. Hold `locked(out)`."""
    runs = [TableRun(entry.folder.name, entry.folder, entry.study) for entry in read_entries(out)]
    tables = make_tables(runs, {run.study: out / STUDIES / run.study for run in runs if run.study})
    with scratch(out) as draft:
        draft.mkdir()
        for name, content in tables.items():
            if (free := next(each for each in _names(name) if _is_free_or_ours(out / each))) != name:
                log.warning("%s was not written by %s, so the table is in %s", out / name, about.NAME, free)
            (draft / free).write_bytes(content)
        publish(draft, out, (), "runs.csv")
