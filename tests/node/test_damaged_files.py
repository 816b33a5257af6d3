"""Seeded damage: each file is analysed, skipped or refused with a message, under a cap on memory and time."""

import io
import random
import resource
import zipfile
from collections import Counter
from contextlib import closing

import cv2
import numpy as np
from PIL import Image
from pydicom import uid

from angionode.inputs.discovery import find_inputs
from angionode.results.folder import read_results
from angionode.runtime.process import AnalysisProcess, ProcessSetup
from tests.support.files import LOSSLESS, item, save, small_frames, xa

FILES = 2000


def originals(path):
    described = {
        "SOPInstanceUID": "1.2.3.4",
        "SeriesInstanceUID": "1.2.3.5",
        "StudyInstanceUID": "1.2.3.6",
        "ShutterShape": "CIRCULAR",
        "CenterOfCircularShutter": [32, 40],
        "RadiusOfCircularShutter": 39,
        "ImagerPixelSpacing": [0.3, 0.3],
        "EstimatedRadiographicMagnificationFactor": 1.3,
        "RWavePointer": [1, 2],
        "SpecificCharacterSet": "ISO_IR 100",
        "StudyDate": "20200101",
        "SeriesNumber": 3,
        "AnatomicRegionSequence": [item(CodeMeaning="Heart")],
    }
    # Most are skipped after decoding, since building the three objects is the slow part.
    for frames in (small_frames(2), *[small_frames(2) | 192] * 5):
        for syntax in (*LOSSLESS, uid.JPEGBaseline8Bit):
            yield save(xa(frames, syntax, **described), path).read_bytes()
        colour = np.repeat(frames[..., None], 3, axis=-1)
        for syntax in (uid.ExplicitVRLittleEndian, uid.RLELossless, uid.JPEGBaseline8Bit):
            yield save(xa(colour, syntax, PixelAspectRatio=[4, 3]), path).read_bytes()
        yield save(xa(frames.astype(np.uint16) << 6, bits=12, HighBit=13, PixelRepresentation=1), path).read_bytes()
        for suffix in (".png", ".jpg", ".bmp", ".pgm"):
            yield cv2.imencode(suffix, frames[1])[1].tobytes()
        yield cv2.imencode(".png", colour[1].astype(np.uint16))[1].tobytes()
        for form in ("TIFF", "GIF", "PNG", "WEBP"):
            Image.fromarray(frames[0]).save(path, form, save_all=True, append_images=[Image.fromarray(frames[1])])
            yield path.read_bytes()
        for suffix, codec in ((".avi", "MJPG"), (".mp4", "mp4v")):
            video = cv2.VideoWriter(str(path.with_suffix(suffix)), cv2.VideoWriter_fourcc(*codec), 10, (80, 64))
            for frame in colour:
                video.write(frame)
            video.release()
            yield path.with_suffix(suffix).read_bytes()
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            entry, data = zipfile.ZipInfo("run"), save(xa(frames | 15, **described), path).read_bytes()
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
        yield packed.getvalue()


def damage(data, rng):
    if rng.random() < 0.25:
        return data[: rng.randrange(len(data))]
    changed = bytearray(data)
    for _ in range(rng.randint(1, 6)):
        place = rng.randrange(min(len(data), 1200) if rng.random() < 0.8 else len(data))
        changed[place] = rng.choice([0, 255, rng.randrange(256)])
    return bytes(changed)


def test_damaged_files(tiny, tmp_path):
    rng, path, statuses, faults = random.Random(0), tmp_path / "damaged", Counter(), []
    sound = list(originals(path))
    with closing(AnalysisProcess(ProcessSetup(["tiny"], time_limit=30, warm=True))) as worker:
        first = worker.process.pid
        resource.prlimit(first, resource.RLIMIT_DATA, (2**30, 2**30))
        for number in range(FILES):
            path.write_bytes(damage(rng.choice(sound), rng))
            worker.analyse(find_inputs([path], tmp_path / "out").inputs[0], tmp_path / "out")
            record = read_results(tmp_path / "out")[0]
            statuses[record["status"]] += 1
            if record["status"] != "analyzed" and record["reason"].startswith(("internal error", "decoding or")):
                faults.append((number, record["reason"]))
        assert faults == []
        assert worker.process.pid == first
    assert min(statuses[status] for status in ("analyzed", "skipped", "failed")) > 50
