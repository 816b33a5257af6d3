"""A reader's whole way, in Chromium: from each kind of click to the objects in a real Orthanc."""

import json
import re
from io import BytesIO

import numpy as np
import pytest
from playwright.sync_api import expect
from pydicom import dcmread

from angionode_coronary.demo.views import CRANIAL
from tests.support.browser import chromium, screenshots, watched
from tests.support.files import NAME, save, xa
from tests.support.needs import dciodvfy_errors
from tests.support.network import PASSWORD, free_port, wait_for
from tests.support.results import KEY, along, drawn_run, round_the_stenosis

READER = "Zoë <b>O'Neil</b> 山田"


class RunPage:
    def __init__(self, page):
        self.page = page

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def changing(self, act, words):
        """Do something, and wait until the last unsigned change says `words`."""
        with self.page.expect_response(lambda response: response.request.method == "POST") as answer:
            act()
        assert answer.value.ok, answer.value.text()
        expect(self.page.locator(".history > li").first.locator("li").last).to_contain_text(words)
        expect(self.page.locator("body")).to_have_attribute("aria-busy", "false")

    def go(self, frame):
        self.page.get_by_label("Frame", exact=True).fill(str(frame))
        expect(self.page.locator("#stage")).to_have_attribute("data-frame", str(frame))

    def click_at(self, tool, *points):
        self.button("Reset").click()
        self.button(tool).click()
        box = self.page.locator("#stage").bounding_box()
        middle = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
        for point in points:
            self.page.mouse.click(*middle + np.subtract(point, 255.5) * min(box["width"], box["height"]) / 512)

    def drag(self, handle, by):
        box = self.button(handle).bounding_box()
        self.page.mouse.move(*(start := np.array([box["x"], box["y"]]) + 14))
        self.page.mouse.down()
        self.page.mouse.move(*start + by, steps=2)
        self.page.mouse.up()

    def reject_all(self):
        while count := self.page.locator(".item").count():
            self.page.locator(".item .title").first.click()
            self.changing(self.button("Reject lesion 1").click, "Rejected")
            expect(self.page.locator(".item")).to_have_count(count - 1)

    def sign(self, reader):
        self.button("Sign…").click()
        self.page.get_by_label("Your name").fill(reader)
        self.button("Confirm and sign").dblclick()
        expect(self.page.locator("#standing")).to_have_text(f"Signed by {reader}")


def in_orthanc(namespace, count):
    """Its objects by their series' descriptions, oldest first, once there are so many."""
    instances = wait_for(lambda: len(found := json.loads(namespace.get("/instances"))) >= count and found)
    assert len(instances) == count
    objects = {}
    datasets = (dcmread(BytesIO(namespace.get(f"/instances/{each}/file"))) for each in instances)
    for dataset in sorted(datasets, key=lambda each: each.ContentDate + each.ContentTime):
        objects.setdefault(re.search(r"coronary (.*) \(", dataset.SeriesDescription)[1], []).append(dataset)
    return objects


def words_of(report):
    return " ".join(str(element.value) for element in report.iterall() if element.keyword == "TextValue")


def predecessor(report):
    return (
        report.PredecessorDocumentsSequence[0]
        .ReferencedSeriesSequence[0]
        .ReferencedSOPSequence[0]
        .ReferencedSOPInstanceUID
    )


def test_every_correction_reaches_the_pacs_and_survives_a_restart(namespace, start_node, tmp_path):
    namespace.start_orthanc(tmp_path)
    flags = "--to=ORTHANC@127.0.0.1:4242", f"--http-port={free_port()}"
    settings = {"http_password": PASSWORD, "study_quiet_seconds": 0, "options__coronary__gate": "false"}
    node = start_node(*flags, prefix=namespace.prefix, **settings)
    angles = {"PositionerPrimaryAngle": -10, "PositionerSecondaryAngle": 35}
    run = xa(
        drawn_run(CRANIAL).frames, StudyDate="20260302", SeriesNumber=4, SpecificCharacterSet="ISO_IR 100", **angles
    )
    namespace.run("storescu", "-aec", "ANGIONODE", "127.0.0.1", node.port, save(run, tmp_path / "run.dcm"))
    (automatic,) = in_orthanc(namespace, 5)["SR"]
    (job,) = node.jobs()
    untouched = (job.results / "result.json").read_bytes()

    browser = {"executable": namespace.launcher("chromium", tmp_path), "viewport": {"width": 1440, "height": 900}}
    with (
        chromium(**browser, http_credentials={"username": "angionode", "password": PASSWORD}) as page,
        watched(page, node.url),
    ):
        page.goto(node.url)
        page.get_by_label("Search").fill(NAME[:6].lower())
        screenshots(page, tmp_path / "studies")
        page.get_by_role("link", name="2026-03-02").click()
        expect(page.locator("img.summary")).to_have_js_property("complete", True)
        screenshots(page, tmp_path / "study")
        page.get_by_role("link", name="RAO 10 CRA 35").click()
        reader = RunPage(page)
        expect(page.locator("#standing")).to_have_text("Not signed")
        screenshots(page, tmp_path / "run")

        reader.go(1)
        reader.button("Play").click()
        expect(page.locator("#position")).to_have_text(re.compile(r"^([3-9]|\d\d) / 30"))
        reader.go(KEY + 1)
        page.locator("#stage").press("ArrowLeft")
        expect(page.locator("#stage")).to_have_attribute("data-frame", str(KEY))
        frame = next(each for each in (KEY + 1, 13) if each != json.loads(untouched)["key_frames"][0])
        reader.go(frame)
        reader.changing(reader.button("Read this frame").click, f"Made frame {frame} the key frame")
        drawn = "drawing.getContext('2d').getImageData(0, 0, drawing.width, drawing.height).data.some(Boolean)"
        for shows in (False, True):
            reader.button("Overlay").click()
            assert page.evaluate(drawn) == shows

        reader.reject_all()
        reader.changing(lambda: reader.click_at("Measure", *round_the_stenosis(CRANIAL)), "Added")
        reader.changing(lambda: page.get_by_label("Segment of lesion 1").select_option("8"), "to distal LAD")
        reader.go(19)
        reader.changing(reader.button("Measure on this frame: lesion 1").click, "on frame 19")
        reader.changing(lambda: reader.drag("Move the end of lesion 1", (4, 14)), "Moved an end")
        reader.changing(
            lambda: reader.button("Move the first reference of lesion 1").press("Shift+ArrowUp"), "reference"
        )
        page.get_by_text("Change the calibration").click()
        page.get_by_label("Distance, mm").fill("50")
        reader.changing(lambda: reader.click_at("Mark the distance", (100, 400), (200, 400)), "a known distance")
        reader.changing(reader.button("Undo").click, "Moved the reference")
        reader.changing(reader.button("Find the catheter").click, "the catheter (6F")

        node.kill()
        expect(page.locator("#message")).to_contain_text("The server does not answer")
        node.start()
        expect(page.locator("#message")).to_be_empty()
        other = RunPage(page.context.new_page())
        other.page.goto(page.url)
        expect(other.page.locator("#scale")).to_contain_text("the catheter (6F")
        assert other.page.locator(".item").inner_text() == page.locator(".item").inner_text()
        reader.button("Sign…").click()
        page.get_by_label("Your name").fill(READER)
        other.go(frame)
        other.changing(lambda: other.click_at("Mark", along(CRANIAL, "9", 0.6)), "Added")
        other.page.get_by_label("Percent by eye of lesion 2").fill("55")
        other.changing(other.button("Set the percent of lesion 2").click, "by eye: 55%")
        reader.button("Confirm and sign").click()
        expect(page.locator("#sign-error")).to_contain_text("another tab")
        expect(page.locator("#to-sign")).to_contain_text("by eye: 55%")
        screenshots(page, tmp_path / "signing")
        reader.button("Cancel").click()
        reader.sign(READER)
        expect(other.page.locator(".history")).to_contain_text(f"{READER} revision 1")
        other.page.close()
        shown = page.locator(".item .figure").first.inner_text()
        page.locator(".item .title").first.click()
        screenshots(page, tmp_path / "lesion")
        reader.button("QCA sheet of lesion 1").click()
        expect(page.locator("#qca img")).to_have_js_property("naturalWidth", 1240)
        screenshots(page, tmp_path / "sheet")
        assert "diameter_mm" in page.evaluate("fetch(document.getElementById('qca-csv').href).then(r => r.text())")
        reader.button("Close").click()

        objects = in_orthanc(namespace, 10)
        (report,), (seg,), summaries = objects["SR rev 1"], objects["SEG rev 1"], objects["study SR"]
        assert (report.VerificationFlag, report.VerifyingObserverSequence[0].VerifyingObserverName) == (
            "VERIFIED",
            READER,
        )
        assert (predecessor(report), predecessor(summaries[1])) == (
            automatic.SOPInstanceUID,
            summaries[0].SOPInstanceUID,
        )
        for words in (
            f"distal LAD, {shown} diameter stenosis",
            "55% diameter stenosis",
            "Moved an end",
            "catheter (6F",
        ):
            assert words in words_of(report)
        assert "known distance" not in words_of(report)
        assert f"distal LAD, {shown}" in words_of(summaries[1])
        cited = {e.value for e in seg.iterall() if e.keyword == "ReferencedFrameNumber"}
        spacing = seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].PixelSpacing
        assert (cited, spacing[0]) == ({frame, 19}, pytest.approx(0.24, rel=0.05))
        for dataset in (report, seg, *objects["key image rev 1"], summaries[1]):
            assert dciodvfy_errors(save(dataset, tmp_path / "stored.dcm")) == []

        page.locator(".item .title").first.click()
        reader.reject_all()
        reader.sign("Second^Reader")
        (second,) = in_orthanc(namespace, 15)["SR rev 2"]
        assert predecessor(second) == report.SOPInstanceUID
        assert "none detected" in words_of(second)
    assert (job.results / "result.json").read_bytes() == untouched
