"""docs/tutorial-pacs.md, with its files and its commands as it prints them."""

import json
import re
import subprocess
import sys
from pathlib import Path

from pydicom import uid

from tests.support.files import save, xa
from tests.support.needs import program
from tests.support.network import Service, wait_for

PAGE = (Path(__file__).parents[2] / "docs" / "tutorial-pacs.md").read_text()
SYNTAXES = uid.JPEGLosslessSV1, uid.JPEGBaseline8Bit, uid.JPEG2000Lossless, uid.RLELossless, uid.ImplicitVRLittleEndian


def test_the_tutorial_gets_results_into_orthanc_for_compressed_files(tiny, namespace, tmp_path, monkeypatch):
    def command(start):
        name, *arguments = re.search(rf"^{start} .*", PAGE, re.MULTILINE)[0].split()
        return [*namespace.prefix, Path(sys.executable).parent / name, *arguments]

    def stored():
        answer = namespace.run("curl", "-sf", "--noproxy", "*", "http://127.0.0.1:8043/instances").stdout
        return answer and [len(json.loads(answer))]

    monkeypatch.chdir(tmp_path)
    for name, content in re.findall(r"Save this as `(\S+)`.*?```\w+\n(.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).write_text(content)
    namespace.processes.append(subprocess.Popen([*namespace.prefix, program("Orthanc"), "orthanc.json"]))
    wait_for(stored)
    with Service(command("angionode serve"), tmp_path / "node.log", "listening as", {"plugins": "summing"}) as node:
        (tmp_path / "run.dcm").mkdir()  # one call sends a whole folder
        for syntax in SYNTAXES:
            save(xa(syntax=syntax, StudyInstanceUID="1.2.3"), tmp_path / "run.dcm" / syntax)
        subprocess.run(command("storescu"), check=True)
        wait_for(lambda: "study-image.dcm, study-sr.dcm stored" in node.log)
        assert node.log.count("key-image.dcm, sr.dcm, seg.dcm stored") == len(SYNTAXES)
        assert stored() == [4 * len(SYNTAXES) + 2]
