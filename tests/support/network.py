"""A node in its own process, and scripted DICOM peers on loopback."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import urllib3
from pydicom import dcmread, uid
from pydicom.filereader import read_file_meta_info
from pynetdicom import AE, _config, evt

from angionode.cli.listing import Listing
from angionode.settings import Settings
from angionode.store.spool import Spool
from tests.support.files import NAME, PATIENT_ID, save

ANGIONODE = [sys.executable, "-m", "angionode"]
PASSWORD = "a long enough password"
RESULT_CLASSES = (uid.SegmentationStorage, uid.ComprehensiveSRStorage, uid.SecondaryCaptureImageStorage)


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


def search_path(site):
    """The argument of `env` that adds a folder to Python's path."""
    return "PYTHONPATH=" + os.pathsep.join([str(site), *filter(None, [os.environ.get("PYTHONPATH")])])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def states(job, address):
    """Each object's state at this destination, by its name."""
    known = {uid: r for each in job.receipts().values() if each.address == address for uid, r in each.objects.items()}
    return {each.name: known[each.uid].state if each.uid in known else "waiting" for each in job.objects()}


def owed(job, address):
    """The objects that this destination has neither taken nor refused."""
    return [name for name, state in states(job, address).items() if state == "waiting"]


def assert_private(text):
    assert NAME.split("^")[0] not in text
    assert PATIENT_ID not in text


class Service:
    """`angionode serve` or `angionode worker`. Leaving the block holds its log to the privacy promise."""

    patience = 90

    def __init__(self, command, log_file, ready, variables):
        self.command, self.log_file, self._ready = command, log_file, ready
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

        def ready():
            assert self.process.poll() is None, self.log
            return re.search(self._ready, self.log[seen:])

        return wait_for(ready, self.patience).groups()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        print(self.log)
        assert_private(self.log)
        assert "Traceback" not in self.log


class NodeProcess(Service):
    def __init__(self, folder, *flags, prefix=(), config=None, **variables):
        self.spool, self._prefix = Spool(folder / "data"), prefix
        self.common = [f"--data-dir={folder}/data"]
        if config is not None:
            (folder / "node.toml").write_text(config)
            self.common.append(f"--config={folder}/node.toml")
        command = [*prefix, *ANGIONODE, "serve", "--port=0", "--http-port=0", *self.common, *flags]
        super().__init__(command, folder / "node.log", r"listening as .*:(\d+), health on port (\d+)", variables)

    def start(self):
        self.port, self.http_port = map(int, super().start())
        self.url = f"http://127.0.0.1:{self.http_port}"

    def records(self, studies=False):
        """What `angionode jobs --json` prints: oldest first."""
        listing = Listing(Settings.model_construct(data_dir=self.spool.root))
        return [json.loads(row[2]) for row in (listing.studies() if studies else listing.runs())[0]]

    def jobs(self):
        return [self.spool.job(record["job"]) for record in self.records()]

    def run(self, *arguments):
        """Another command, with this node's settings."""
        command = [*self._prefix, *ANGIONODE, *arguments, *self.common]
        return subprocess.run(command, capture_output=True, text=True, env={**os.environ, **self.variables})

    def http(self, method, path, body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return urllib3.request(method, self.url + path, body=body, headers=headers, retries=False, timeout=60)

    def signed_in(self, method, path, **headers):
        return self.http(method, path, Authorization=f"Bearer {self.spool.read('secret')}", **headers)

    def __exit__(self, *_):
        with suppress(urllib3.exceptions.HTTPError):  # stopped, on TLS, or in a namespace
            if self.process.poll() is None and "nsenter" not in self._prefix:
                assert_private(self.http("GET", "/metrics").data.decode())
        super().__exit__()


class Pacs:
    """Keeps every C-STORE that it gets. `respond` may be replaced to script its answers."""

    def __init__(self, classes=RESULT_CLASSES, syntaxes=(uid.ExplicitVRLittleEndian,)):
        self.port, self.received, self.respond = free_port(), [], lambda event: 0
        self.address = f"PACS@127.0.0.1:{self.port}"
        self.entity, self.handlers = AE("PACS"), []
        for sop_class in classes:
            self.entity.add_supported_context(sop_class, list(syntaxes))

    def start(self, tls=None):
        def store(event):
            self.received.append(dcmread(BytesIO(event.encoded_dataset())))
            return self.respond(event)

        handlers = [(evt.EVT_C_STORE, store), *self.handlers]
        self.entity.start_server(("127.0.0.1", self.port), block=False, ssl_context=tls, evt_handlers=handlers)
        return self

    def stop(self):
        self.entity.shutdown()

    def got(self):
        """The UID of every C-STORE so far."""
        return [each.SOPInstanceUID for each in list(self.received)]

    def answers(self, run):
        """The distinct result UIDs in the run's study."""
        return {each.SOPInstanceUID for each in list(self.received) if each.StudyInstanceUID == run.StudyInstanceUID}


def associate(port, contexts, calling="CATHLAB", called="ANGIONODE", tls=None):
    entity = AE(calling)
    for sop_class, syntaxes in contexts:
        entity.add_requested_context(sop_class, syntaxes)
    return entity.associate("127.0.0.1", port, ae_title=called, tls_args=tls and (tls, "localhost"))


def store(port, *instances, **how):
    """Send datasets, or files exactly as they are, over one association, and return the responses."""
    _config.STORE_SEND_CHUNKED_DATASET = True
    metas = [read_file_meta_info(each) if isinstance(each, Path) else each.file_meta for each in instances]
    classes = [m.get("MediaStorageSOPClassUID") or each.SOPClassUID for m, each in zip(metas, instances, strict=True)]
    association = associate(port, set(zip(classes, (meta.TransferSyntaxUID for meta in metas), strict=True)), **how)
    responses = [association.send_c_store(each) for each in instances]
    association.release()
    return responses


def multipart(*instances):
    """The body and the Content-Type of a STOW-RS request for datasets or bytes."""
    body = b""
    for each in instances:
        data = each if isinstance(each, bytes) else save(each, BytesIO()).getvalue()
        body += b"--edge\r\nContent-Type: application/dicom\r\n\r\n" + data + b"\r\n"
    return body + b"--edge--\r\n", 'multipart/related; type="application/dicom"; boundary=edge'
