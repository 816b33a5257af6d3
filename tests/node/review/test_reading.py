"""The pages' requests, with the tiny plugin: in a node, and by `angionode review`."""

import csv
import json
import re
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
import urllib3
from pydicom import dcmread, uid

import angionode
from angionode.provenance import Provenance
from tests.support.files import DARK_FRAME, save, save_series, small_frames, xa
from tests.support.network import ANGIONODE, NodeProcess, search_path, store, wait_for

CHANGED = "another tab"


class Client:
    def __init__(self, url, secret):
        self.url, self.secret = url, secret

    def __call__(self, path, body=None, **headers):
        headers = {"Authorization": f"Bearer {self.secret}", **headers}
        return urllib3.request(
            "GET" if body is None else "POST", self.url + path, json=body, headers=headers, timeout=90
        )

    def text(self, path):
        return self(path).data.decode(errors="replace")

    def patients(self, query=""):
        return re.findall(r'class="patient">(.*?)<', self.text(f"/?{query}"))

    def runs(self, query=""):
        """The addresses of the listed studies' runs."""
        studies = re.findall(r'href="(studies/[^"]*)"', self.text(f"/?{query}"))
        return [run for study in studies for run in re.findall(r'href="\.\.(/runs/[^"]*)"', self.text(f"/{study}"))]

    def table(self, name, query=""):
        return list(csv.DictReader(self(f"/tables/{name}.csv?{query}").data.decode("utf-8-sig").splitlines()))

    def state(self, run):
        return self(f"{run}/state").json()

    def sign(self, run, reader, version=None):
        return self(f"{run}/signature", {"reader": reader, "version": version or self.state(run)["version"]})

    def frame(self, run, number):
        return cv2.imdecode(np.frombuffer(self(f"{run}/frames/{number}.png").data, np.uint8), cv2.IMREAD_UNCHANGED)


def cohort():
    """Three studies, whose worst figures are 40, 60 and 50."""
    cases = [
        ("Adams^Ann", "A1", "20250105", 10),
        ("Øster^Bo", "=1+1", "20260302", 15),
        ("<i>Cole^Cy", "C3", "20240710", 0),
    ]
    for name, accession, date, rows in cases:
        frames = small_frames()
        frames[DARK_FRAME, 20 : 20 + rows, 10:50] = 30
        frames[DARK_FRAME, 40:45, 10:30] = 30 if rows == 0 else 200
        header = {"AccessionNumber": accession, "StudyDate": date, "SpecificCharacterSet": "ISO_IR 100"}
        yield xa(frames, PatientName=name, PatientID=f"ID-{name[-2:]}", **header)


@contextmanager
def reviewing(out, site):
    command = ["env", search_path(site), *ANGIONODE, "review", out]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Client(*next(line for line in process.stdout if "http" in line).strip().split("/sign-in?secret="))
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.fixture(scope="module")
def node(tmp_path_factory, tiny_site, pacs):
    prefix, folder = ("env", search_path(tiny_site)), tmp_path_factory.mktemp("node")
    with NodeProcess(folder, f"--to={pacs.address}", prefix=prefix, plugins="summing", study_quiet_seconds=0) as node:
        node.client = Client(node.url, node.spool.read("secret"))
        yield node


def analysed(node, run):
    store(node.port, run)
    job = node.jobs()[-1]
    wait_for(lambda: node.records()[-1]["status"] != "waiting")
    return f"/runs/{job.id}", job


def finds_sorts_and_tabulates(client):
    ann, bo, cy = "Adams Ann", "Øster Bo", "&lt;i&gt;Cole Cy"
    dated = "since=2024-01-01&until="
    assert client.patients(f"{dated}&order=worst") == [bo, cy, ann]
    assert client.patients(f"{dated}&order=date") == [bo, ann, cy]
    assert client.patients("since=2025-01-05&until=2026-03-01") == [ann]
    for words, found in (("%C3%B8ster", [bo]), ("ann+adams", [ann]), ("id-cy", [cy]), ("%3D1%2B1", [bo]), ("%25", [])):
        assert client.patients(f"words={words}") == found
    assert client.sign(client.runs("words=adams")[0], "=Reader").status == 200
    assert (client.patients(f"{dated}&show=signed"), set(client.patients(f"{dated}&show=unsigned"))) == (
        [ann],
        {bo, cy},
    )
    rows = client.table("runs", f"{dated}&order=date")
    assert [(row["accession_number"], row["reader"]) for row in rows] == [("'=1+1", ""), ("A1", "'=Reader"), ("C3", "")]
    assert len(client.table("studies", "words=adams")) == 1


def test_a_node_finds_sorts_and_tabulates_its_studies(node):
    for run in cohort():
        analysed(node, run)
    finds_sorts_and_tabulates(node.client)


def test_two_tabs_lose_nothing_and_a_double_click_sends_once(node, pacs):
    client, (run, job) = node.client, analysed(node, source := xa())
    wait_for(lambda: len(pacs.answers(source)) == 5)
    seen = client(f"{run}/corrections", {"dark": 1}).json()["version"]
    assert len(client(f"{run}/corrections", {"dark": 2}).json()["changes"]) == 2
    for stale in (client(f"{run}/undo", {"version": seen}), client.sign(run, "A", seen)):
        assert (stale.status, CHANGED in stale.data.decode()) == (409, True)
    version, waiting = client.state(run)["version"], job.corrections.read_bytes()
    with ThreadPoolExecutor(3) as pool:
        assert [each.status for each in pool.map(lambda _: client.sign(run, "A", version), range(3))] == [200] * 3
    assert (client.sign(run, "B", version).status, client.sign(run, "A").status) == (409, 200)
    job.corrections.write_bytes(waiting)  # as if the node had been killed before it removed the file
    state = client.state(run)
    assert (state["changes"], [(each["reader"], len(each["changes"])) for each in state["history"]]) == ([], [("A", 2)])
    wait_for(lambda: len(pacs.answers(source)) == 10)
    assert (len(job.revisions()), len(set(pacs.got()))) == (2, len(pacs.got()))


@pytest.mark.parametrize(
    ("character_set", "patient"),
    [("ISO_IR 100", "Øster^Bo"), ("ISO_IR 144", "Иванов^Иван"), (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎")],
)
def test_a_readers_name_stays_text_under_any_character_set(node, pacs, character_set, patient):
    run, _ = analysed(node, source := xa(SpecificCharacterSet=character_set, PatientName=patient))
    for refused in ("", " ^ ", "a\\b", "a\0", "\x7f", "x" * 65):
        assert node.client(f"{run}/signature", {"reader": refused, "version": ""}).status == 409
    assert node.client.sign(run, reader := 'Zoë <b>&"Ли" 王').status == 200
    wanted = source.StudyInstanceUID, "VERIFIED"
    (report,) = wait_for(
        lambda: [e for e in list(pacs.received) if (e.StudyInstanceUID, e.get("VerificationFlag")) == wanted]
    )
    assert (report.VerifyingObserverSequence[0].VerifyingObserverName, report.PatientName) == (reader, patient)
    page = node.client.text(f"/studies/{node.spool.run(run[6:]).facts().study}")
    assert "Zoë &lt;b&gt;&amp;" in page
    assert Provenance(patient_name=patient).written_name in page


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("Adams^John^Robert^Rev.^B.A.", "Rev. Adams John Robert B.A."),
        ("Hong^Gildong=洪^吉洞=홍^길동", "Hong Gildong (洪 吉洞, 홍 길동)"),
        ("=王^小东=", "王 小东"),
        ("^^^^", ""),
    ],
)
def test_names_are_written_as_a_person_would(name, written):
    assert Provenance(patient_name=name).written_name == written


def test_frames_are_lossless_and_deep_ones_share_one_window(node):
    run, _ = analysed(node, xa())
    assert np.array_equal(node.client.frame(run, 4), small_frames()[3])
    assert [node.client(f"{run}/frames/{name}").status for name in ("0.png", "6.png", "x.png", "1.gif")] == [
        409,
        409,
        400,
        400,
    ]
    run, _ = analysed(node, xa(small_frames(bits=12), uid.JPEGLosslessSV1, bits=12))
    plain, dark = node.client.frame(run, 1), node.client.frame(run, 4)
    assert (dark.dtype, dark.min(), np.median(plain)) == (np.uint8, 0, pytest.approx(np.median(dark), abs=3))


def test_a_corrected_copy_locks_the_first_and_its_corrections_can_be_discarded(node):
    run, job = analysed(node, source := xa())
    node.client(f"{run}/corrections", {"dark": 1})
    source.PatientID = "B"
    analysed(node, source)
    assert "replaced" in node.client.sign(run, "A").data.decode()
    assert node.client(f"{run}/discard", {"version": node.client.state(run)["version"]}).status == 200
    assert (job.corrections.exists(), len(job.revisions())) == (False, 1)


@pytest.mark.parametrize(
    "damaged", ["results/result.json", "results/analysis.json", "facts.json", "source.dcm", "corrections.json"]
)
def test_a_damaged_folder_gives_words_and_no_500(node, damaged):
    run, job = analysed(node, xa())
    study = job.facts().study
    wait_for(lambda: node.spool.study(study).revisions())
    (job.folder / damaged).write_text("{")
    for path in ("/", "/status", f"/studies/{study}", run, "/tables/runs.csv"):
        assert node.client(path).status == 200, path
    said = node.client.text(f"{run}/state") + node.client.text(f"{run}/frames/1.png")
    assert re.search("damaged|DICOM file", said)
    assert node.client.sign(run, "A").status == 409


def test_errors_are_pages_and_changes_need_a_signed_in_same_site_post(node):
    run, job = analysed(node, xa())
    for response, status in (
        (Client(node.url, "wrong")("/"), 401),
        (node.client("/nowhere"), 404),
        (node.client("/?since=x"), 400),
    ):
        assert (response.status, response.headers["Content-Type"]) == (status, "text/html; charset=utf-8")
        assert "default-src 'none'; script-src 'self';" in response.headers["Content-Security-Policy"]
    changes = [
        f"{run}/{name}" for name in ("corrections", "undo", "discard", "signature", "analysis", "retry", "dismiss")
    ]
    for path in (*changes, "/destinations/retry?key=x"):
        assert Client(node.url, "wrong")(path, {"dark": 1}).status == 401
        assert node.client(path, {"dark": 1}, Origin="http://127.0.0.1:1").status == 403
        assert node.client(path).status == 405
    for path in (
        "/status",
        "/tables/runs.csv",
        run,
        *(f"{run}/{n}" for n in ("state", "cine", "frames/1.png", "sheets/L1.csv")),
    ):
        assert Client(node.url, "wrong")(path).status == 401
    assert [node.client(f"{run}/corrections", body).status for body in ([1], {"dark": "x" * 5000})] == [400, 413]
    assert not job.corrections.exists()


def test_pages_do_not_wait_for_the_queue_and_a_readers_work_does_not_expire(tiny, start_node, make_pacs, tmp_path):
    pacs, hold = make_pacs(), tmp_path / "hold"
    settings = {"keep_days": 0, "retry_seconds": 1, "study_quiet_seconds": 0, "options__summing__hold": hold}
    node = start_node(f"--to={pacs.address}", plugins="summing", **settings)
    node.client = client = Client(node.url, node.spool.read("secret"))
    (corrected, job), (_, plain) = analysed(node, source := xa()), analysed(node, xa())
    hold.touch()
    store(node.port, xa())
    wait_for(lambda: "1 in the queue" in client.text("/"))
    assert client.frame(corrected, 1).shape == (64, 80)
    assert client(f"{corrected}/corrections", {"dark": 7}).status == 200
    hold.unlink()
    pacs.start()
    wait_for(lambda: not plain.source.exists() and len(pacs.answers(source)) == 5)
    pacs.stop()
    assert client.sign(corrected, "A").status == 200
    wait_for(lambda: node.log.count("sr.dcm (revision 1)") >= 3)
    pacs.start()
    wait_for(lambda: not job.source.exists() and len(pacs.answers(source)) == 10)


def test_review_serves_a_folder_that_analyze_wrote(tiny, tiny_site, tmp_path):
    (inputs := tmp_path / "in").mkdir()
    ann, _, cy = (save(run, inputs / f"{number}.dcm") for number, run in enumerate(cohort()))
    with zipfile.ZipFile(inputs / "disc.zip", "w") as archive:
        archive.write(cy, "DICOM/IM1")
    cy.unlink()
    frames = small_frames(10)
    frames[:, 35:50, 25:55] = 150
    save_series(frames, inputs / "series", PatientName="Series")
    save(xa(BodyPartExamined="LEG", PatientName="Leg"), inputs / "leg.dcm")
    cv2.imwrite(str(inputs / "still.png"), small_frames()[DARK_FRAME])
    angionode.analyze(inputs, out := tmp_path / "out", plugins=["summing"])

    with reviewing(out, tiny_site) as client:
        assert Client(client.url, "wrong")("/").status == 401
        finds_sorts_and_tabulates(client)
        for words, count in (("cole", 5), ("series", 10), ("still.png", 1)):
            assert client(f"{client.runs(f'words={words}')[0]}/cine").json()["frames"] == count
        (leg,), (still,) = client.runs("words=leg"), client.runs("words=still")
        assert [client.state(leg)["status"], client(f"{leg}/analysis", {}).json()["status"]] == ["skipped", "analyzed"]
        client(f"{still}/corrections", {"dark": 10})
    assert dcmread(out / "0" / "revisions" / "1" / "sr.dcm").VerificationFlag == "VERIFIED"
    assert "'=Reader" in (out / "runs.csv").read_text()
    assert [json.loads(path.read_text())["number"] for path in out.glob("studies/ID-nn*/study.json")] == [2]
    assert all(each.reused for each in angionode.analyze(inputs, out, plugins=["summing"]))

    save(xa(), ann)
    angionode.analyze(inputs / "still.png", out, plugins=["summing"], options={"summing": {"version": "2"}})
    with reviewing(out, tiny_site) as client:
        assert client.state(still)["changes"] == ["Counted again."]
        assert "no longer the one that was analysed" in client.text(f"{client.runs('words=adams')[0]}/frames/1.png")


def test_review_names_a_folder_with_no_results(tmp_path):
    ended = subprocess.run([*ANGIONODE, "review", tmp_path], capture_output=True, text=True)
    assert (ended.returncode, "holds no results" in ended.stderr) == (2, True)
