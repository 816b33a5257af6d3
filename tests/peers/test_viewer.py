"""OHIF in Chromium, reading from Orthanc. ANGIONODE_OHIF names the `dist` folder of the npm package @ohif/app."""

import json
import os
from pathlib import Path
from urllib.parse import urlsplit

import cv2
import numpy as np
from playwright.sync_api import expect
from pydicom import dcmread

import angionode
from angionode_coronary.arteries import Artery
from angionode_coronary.render.style import ARTERY_COLOURS
from angionode_coronary.segments.syntax import BY_ID
from tests.support.browser import chromium
from tests.support.files import save
from tests.support.needs import need
from tests.support.network import wait_for

SOURCE = {"qidoRoot": "/dicom-web", "wadoRoot": "/dicom-web", "enableStudyLazyLoad": True}
SOURCE |= {"imageRendering": "wadors", "thumbnailRendering": "wadors", "bulkDataURI": {"enabled": True}}
CONFIG = {
    "extensions": [],
    "modes": [],
    "investigationalUseDialog": {"option": "never"},
    "disableConfirmationPrompts": True,
    "defaultDataSourceName": "orthanc",
    "dataSources": [
        {
            "namespace": "@ohif/extension-default.dataSourcesModule.dicomweb",
            "sourceName": "orthanc",
            "configuration": SOURCE,
        }
    ],
}


def figures(lesions):
    return [f"Stenosis: {each['percent_stenosis']:.2f}" for each in lesions if each["percent_stenosis"] is not None]


def test_ohif_shows_every_kind_of_object(namespace, datasets, tmp_path):
    viewer = Path(os.environ.get("ANGIONODE_OHIF", "/nonexistent"))
    need(viewer.is_dir(), "ANGIONODE_OHIF does not name a copy of OHIF")
    run = dcmread(datasets / "xa" / "siemens-right-coronary.dcm")
    (sources := tmp_path / "study").mkdir()
    save(run, sources / "1.dcm")
    run.SOPInstanceUID, run.SeriesInstanceUID, run.SeriesNumber = "2.25.1", "2.25.2", 2
    run.ImagerPixelSpacing, run.EstimatedRadiographicMagnificationFactor = [0.35, 0.35], 1.4
    save(run, sources / "2.dcm")
    result, calibrated = angionode.analyze(sources, tmp_path / "out")
    assert (result.data["calibration"], calibrated.data["calibration"]["method"]) == (None, "isocenter")
    study = json.loads(next(tmp_path.glob("out/studies/*/study.json")).read_text())
    namespace.start_orthanc(tmp_path)
    objects = [*result.folder.glob("*.dcm"), calibrated.folder / "seg.dcm", *tmp_path.glob("out/studies/*/*.dcm")]
    for path in (*sources.iterdir(), *objects):
        assert namespace.get("/instances", f"@{path}")

    def serve(route):
        file = viewer / urlsplit(route.request.url).path[1:]
        if file.name == "app-config.js":
            return route.fulfill(body=f"window.config = {json.dumps(CONFIG)}", content_type="text/javascript")
        return route.fulfill(path=file if file.is_file() else viewer / "index.html")

    flags = "--enable-unsafe-swiftshader", "--use-angle=swiftshader"
    with chromium(*flags, executable=namespace.launcher("chromium", tmp_path), service_workers="block") as page:

        def show(series_number):
            page.get_by_text(f"S:{series_number}").first.dblclick()

        def shows_the_first_segment(name, colour=BY_ID["1"].rgb):
            shot = page.screenshot(path=tmp_path / f"{name}.png", clip={"x": 320, "y": 60, "width": 880, "height": 640})
            hue, saturation, _ = cv2.split(
                cv2.cvtColor(cv2.imdecode(np.frombuffer(shot, np.uint8), 1), cv2.COLOR_BGR2HSV)
            )
            wanted = int(cv2.cvtColor(np.uint8([[colour]]), cv2.COLOR_RGB2HSV)[0, 0, 0])
            return np.sum((np.abs(hue.astype(int) - wanted) < 6) & (saturation > 50)) > 200

        page.context.route(lambda url: url.startswith("http://127.0.0.1") and "/dicom-web/" not in url, serve)
        page.add_init_script("""localStorage.setItem("shownTours", '["basicViewerTour"]')""")
        page.set_default_timeout(120_000)
        page.goto(f"http://127.0.0.1:8042/viewer?StudyInstanceUIDs={run.StudyInstanceUID}")
        body, key_frame = page.locator("body"), f"({result.data['key_frames'][0]}/96)"
        expect(body).to_contain_text("/96)", timeout=120_000)
        show(8001)
        for words in (key_frame, "Research use only. Not", *figures(result.data["lesions"])):
            expect(body).to_contain_text(words, timeout=120_000)
        assert not shows_the_first_segment("sr")
        show(9001)
        wait_for(lambda: shows_the_first_segment("key-image", ARTERY_COLOURS[Artery.RCA]))
        show(7001)
        expect(body).to_contain_text(key_frame, timeout=120_000)
        wait_for(lambda: shows_the_first_segment("uncalibrated-seg"))
        show(10001)
        for words in (key_frame, *figures(study["lesions"])):
            expect(body).to_contain_text(words, timeout=120_000)
        show(10000)
        expect(body).to_contain_text("study image (research use only)1/1", timeout=120_000)
        show(7002)
        expect(body).to_contain_text(key_frame, timeout=120_000)
        wait_for(lambda: shows_the_first_segment("calibrated-seg"))
