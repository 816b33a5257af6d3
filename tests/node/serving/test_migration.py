"""Data folders of earlier releases. Each node was killed with a run in every state, which the run's Study ID names."""

import os
import shutil
import tarfile
from itertools import count
from pathlib import Path

import pytest
from pydicom import dcmread

from angionode.cli.listing import Listing
from angionode.settings import Settings, load_settings
from angionode.store.store import open_store
from tests.support.network import owed, wait_for

STORED = Path(__file__).parent / "stored"
OLD_ADDRESS = "PACS@127.0.0.1:11104"
BOTH = {"skipped": "skipped", "failed": "failed"} | dict.fromkeys(
    ("delivered", "undelivered", "in analysis", "queued"), "analyzed"
)
LATER = dict.fromkeys(("sent again", "right patient", "refused", "half"), "analyzed")
LATER |= dict.fromkeys(("failed first", "wrong patient"), "superseded")


def unpack(release, folder):
    with tarfile.open(STORED / f"data-{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "data"


def test_the_settings_of_0_1_0_still_load():
    assert str(load_settings(STORED / "settings-0.1.0.toml").to[0]) == "PACS@192.0.2.10:104"


@pytest.mark.parametrize(
    ("release", "statuses", "owing"),
    [
        ("0.1.0", BOTH, {"undelivered": "key-image seg sr"}),
        ("0.2.0", BOTH | LATER, {"undelivered": "key-image seg sr", "half": "sr", "refused": "seg"}),
    ],
)
def test_it_opens_whole_and_what_was_waiting_goes_out_once(
    tiny, start_node, make_pacs, tmp_path, release, statuses, owing
):
    root, pacs = unpack(release, tmp_path), make_pacs().start()
    folders = {dcmread(path).StudyID: path.parent for path in root.glob("runs/*/source.dcm")}
    waiting = [
        dcmread(folders[run] / f"answer/{kind}.dcm").SOPInstanceUID for run in owing for kind in owing[run].split()
    ]
    for path in root.glob("runs/*/receipts.json"):  # that port may be in use today
        path.write_text(path.read_text().replace(OLD_ADDRESS, pacs.address))
    before = Listing(Settings.model_construct(data_dir=root)).runs()
    assert (before[1], (root / "format").read_text()) == (len(statuses), "1\n"), "`jobs` reads it, and changes nothing"

    config = f"destinations.pacs.address = '{pacs.address}'"
    node = start_node(config=config, plugins="tiny", keep_days=10**5, study_quiet_seconds=0)
    wait_for(lambda: len(pacs.received) >= len(waiting) + 6)
    wait_for(lambda: all(job.outcome() and not owed(job, pacs.address) for job in node.jobs()))
    records = {dcmread(node.spool.run(each["job"]).source).StudyID: each for each in node.records()}
    assert {name: record["status"] for name, record in records.items()} == statuses
    assert set(records["delivered"]["deliveries"][pacs.address].values()) == {"stored"}
    old = [each.SOPInstanceUID for each in pacs.received if each.StudyID not in ("queued", "in analysis")]
    assert sorted(old) == sorted(waiting)
    assert {name for name in records if records[name]["problems"]} == {"failed", "wrong patient"} & set(statuses)
    assert node.signed_in("GET", "/").status == 200


class Killed(BaseException):
    pass


def test_the_migration_may_be_killed_at_any_point(tmp_path, monkeypatch):
    """Every step of it is a rename or a deletion, so it is stopped before each of them in turn."""
    original = unpack("0.2.0", tmp_path / "original")
    for source in original.glob("runs/*/source.dcm"):
        if dcmread(source).StudyID not in ("half", "wrong patient", "right patient", "queued"):
            shutil.rmtree(source.parent)
    left = [0]

    def stoppable(step):
        def call(*arguments, **keywords):
            left[0] -= 1
            if left[0] == 0:
                raise Killed
            return step(*arguments, **keywords)

        return call

    def migrated(folder):
        with open_store(settings := Settings(data_dir=folder, to=[OLD_ADDRESS])):
            files = sorted(str(path.relative_to(folder)) for path in (folder / "runs").rglob("*"))
            return Listing(settings).runs(), files, (folder / "format").read_text()

    monkeypatch.setattr(os, "fsync", lambda _: None)
    for name in ("rename", "unlink"):
        monkeypatch.setattr(Path, name, stoppable(getattr(Path, name)))
    expected = migrated(shutil.copytree(original, tmp_path / "whole"))
    for steps in count(1):
        folder, left[0] = shutil.copytree(original, tmp_path / str(steps)), steps
        try:
            migrated(folder)
            break
        except Killed:
            assert steps == 1 or (folder / "format").read_text() != "1\n", "release 0.2 must keep out"
            assert migrated(folder) == expected
    assert steps > 15
