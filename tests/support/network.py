"""A node in its own process, and scripted DICOM peers on loopback."""

import os
import re
import socket
import subprocess
import sys
import time
from io import BytesIO
from pathlib import Path

from pydicom import dcmread, uid
from pydicom.filereader import read_file_meta_info
from pynetdicom import AE, _config, evt

from angionode.service.spool import Spool

ANGIONODE = [sys.executable, "-m", "angionode"]
RESULT_CLASSES = (uid.SegmentationStorage, uid.ComprehensiveSRStorage, uid.SecondaryCaptureImageStorage)


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class NodeProcess:
    def __init__(self, folder, *flags, prefix=(), **variables):
        self.spool = Spool(folder / "data")
        self.log_file = folder / "node.log"
        self.command = [*prefix, *ANGIONODE, "serve", "--port=0", "--http-port=0", f"--data-dir={folder}/data", *flags]
        self.variables = {f"ANGIONODE_{name.upper()}": str(value) for name, value in variables.items()}
        self.start()

    @property
    def log(self):
        return self.log_file.read_text()

    def start(self):
        with self.log_file.open("a") as log:
            seen = log.tell()
            environment = {**os.environ, "ANGIONODE_MIN_FREE_MB": "1", **self.variables}
            self.process = subprocess.Popen(self.command, stderr=log, env=environment)

        def ports():
            assert self.process.poll() is None, self.log
            return re.search(r"listening as .*:(\d+), health on port (\d+)", self.log[seen:])

        self.port, self.http_port = map(int, wait_for(ports).groups())

    def kill(self):
        self.process.kill()
        self.process.wait()


class Pacs:
    """Keeps every C-STORE that it gets. `respond` may be replaced to script its answers."""

    def __init__(self, classes=RESULT_CLASSES, syntaxes=(uid.ExplicitVRLittleEndian,)):
        self.port, self.received, self.respond = free_port(), [], lambda event: 0
        self.address = f"PACS@127.0.0.1:{self.port}"
        self._entity = AE("PACS")
        for sop_class in classes:
            self._entity.add_supported_context(sop_class, list(syntaxes))

    def start(self):
        def store(event):
            self.received.append(dcmread(BytesIO(event.encoded_dataset())))
            return self.respond(event)

        self._entity.start_server(("127.0.0.1", self.port), block=False, evt_handlers=[(evt.EVT_C_STORE, store)])
        return self

    def stop(self):
        self._entity.shutdown()

    def answers(self, run):
        """The distinct result UIDs in the run's study."""
        return {each.SOPInstanceUID for each in list(self.received) if each.StudyInstanceUID == run.StudyInstanceUID}


def associate(port, contexts, calling="CATHLAB", called="ANGIONODE"):
    entity = AE(calling)
    for sop_class, syntaxes in contexts:
        entity.add_requested_context(sop_class, syntaxes)
    return entity.associate("127.0.0.1", port, ae_title=called)


def store(port, *instances):
    """Send datasets, or files exactly as they are, over one association, and return the responses."""
    _config.STORE_SEND_CHUNKED_DATASET = True
    metas = [read_file_meta_info(each) if isinstance(each, Path) else each.file_meta for each in instances]
    classes = [m.get("MediaStorageSOPClassUID") or each.SOPClassUID for m, each in zip(metas, instances, strict=True)]
    association = associate(port, set(zip(classes, (meta.TransferSyntaxUID for meta in metas), strict=True)))
    responses = [association.send_c_store(each) for each in instances]
    association.release()
    return responses
