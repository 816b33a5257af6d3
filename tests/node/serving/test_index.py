"""The index says what the spool says, however it came to be."""

import copy
import json
import os
import shutil
from datetime import date

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from angionode.results.folder import PluginInfo, write_refusal
from angionode.settings import Settings
from angionode.store import actions, queries, retention
from angionode.store.instances import file_instance
from angionode.store.job import Facts
from angionode.store.queries import StudySearch
from angionode.store.routing import Sender
from angionode.store.store import INDEX, open_store
from tests.support.files import save, xa

RUNS = [xa(StudyInstanceUID="1.2.3") for _ in range(2)]
TABLES = ("runs", "studies", "details", "outstanding")


@pytest.fixture(autouse=True)
def no_fsync(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


def receive(store, run, received=0, models="first", **changes):
    (run := copy.deepcopy(run)).update(changes)
    path = save(run, store.spool.incoming / "received.dcm")
    return file_instance(store, path, Facts.of(run, received, models), Sender("LAB", "::1"))[0]


def analyse(spool, job, status, **record):
    """As a worker does it, behind the index's back."""
    with spool.editing(job):
        write_refusal(job.results, job.source, [PluginInfo("tiny", "1", "{}", {})], status, "why")
        path = job.results / "result.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | record))


STEPS = st.tuples(
    st.sampled_from(["A", "B", "skipped", "failed", "retry", "dismiss", "expire", "remove"]), st.integers(0, 5)
)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(STEPS, min_size=4, max_size=14))
def test_a_rebuilt_index_is_the_same_and_an_instance_has_one_current_job(tmp_path_factory, steps):
    folder, last = tmp_path_factory.mktemp("data"), {}
    with open_store(Settings(data_dir=folder)) as store:
        for clock, (step, number) in enumerate([("A", 0), *steps]):
            jobs = sorted(map(store.spool.run, store.spool.job_ids()), key=lambda job: job.facts().received)
            job = jobs[number % len(jobs)] if jobs else None
            if step in "AB":
                last[number % 2] = receive(store, RUNS[number % 2], clock, PatientID=step)
                assert last[number % 2].facts().provenance["patient_id"] == step
            elif job and step in ("skipped", "failed") and job.source.exists() and not job.outcome():
                analyse(store.spool, job, step)
            elif job and step == "retry":
                actions.retry(store.spool, job)
            elif job and step == "dismiss":
                actions.dismiss(store.spool, store.status(job))
            elif job and step == "remove":
                shutil.rmtree(job.folder)
            elif step == "expire":
                retention.expire(store, 0)
        store.catch_up()
        store.reconcile()
        kept = [sorted(store.index.rows(f"SELECT * FROM {table}")) for table in TABLES]
        current = store.index.column("SELECT id FROM runs WHERE status != 'superseded'")
        assert set(current) <= {job.id for job in last.values()}
        assert all(job.id in current for job in last.values() if job.folder.exists())
    for path in folder.glob(f"{INDEX}*"):
        path.unlink()
    with open_store(Settings(data_dir=folder)) as store:
        assert [sorted(store.index.rows(f"SELECT * FROM {table}")) for table in TABLES] == kept


def test_a_start_opens_only_the_folders_that_changed(tmp_path):
    with open_store(Settings(data_dir=tmp_path)) as store:
        first, second = (receive(store, run) for run in RUNS)
        analyse(store.spool, second, "skipped")
    (first.folder / "facts.json").write_text("not read")
    with open_store(Settings(data_dir=tmp_path)) as store:
        assert queries.runs_by_status(store.index) == {"waiting": 1, "skipped": 1}


def test_studies_are_found_by_patient_date_and_state(tmp_path):
    with open_store(Settings(data_dir=tmp_path)) as store:
        common = {"SpecificCharacterSet": "ISO_IR 192", "AccessionNumber": "100%"}
        old = receive(store, xa(PatientName="Müller^Jörg", PatientID="7", StudyDate="20200105", **common), 2)
        new = receive(store, xa(PatientName="Meyer^Anna", PatientID="X8", StudyDate="20240105"), 1)
        analyse(store.spool, new, "failed", worst_percent=70)
        store.catch_up()

        def found(*words, **how):
            rows, count = queries.find_studies(store.index, StudySearch(*words, **how))
            assert count == len(rows)
            return [{job.facts().study: job for job in (old, new)}[row.id] for row in rows]

        assert found() == [old, new]
        assert found(order="worst") == found(order="date") == [new, old]
        assert found("JÖRG, müller") == found("%") == found(until=date(2020, 1, 5)) == [old]
        assert found("x8") == found(since=date(2020, 1, 6)) == found(show="attention") == [new]
        assert found("' OR 1 --") == found(show="done") == []


def test_other_models_answer_a_copy_anew_unless_a_reader_has_signed_it(tmp_path):
    with open_store(Settings(data_dir=tmp_path)) as store:
        first, second = receive(store, RUNS[0]), receive(store, RUNS[0], models="second")
        assert (first.marks().superseded_by, first.marks().corrected) == (second.id, False)
        analyse(store.spool, second, "analyzed")
        (revision := second.results / "revisions" / "1").mkdir(parents=True)
        shutil.copy(second.results / "result.json", revision)
        assert receive(store, RUNS[0], models="third") == receive(store, RUNS[0]) == second


def test_unsigned_corrections_keep_the_source_and_a_skipped_run_can_be_analysed_anyway(tmp_path):
    with open_store(Settings(data_dir=tmp_path)) as store:
        job = receive(store, RUNS[0])
        analyse(store.spool, job, "skipped")
        with store.editing(job):
            job.corrections.write_text("[]")
        retention.expire(store, 0)
        actions.analyse_anyway(store.spool, job)
        store.catch_up()
        assert (queries.awaiting_analysis(store.index, 9), job.marks().forced) == ([job.id], True)
