"""A network of the test's own, for servers that cannot bind to one address."""

import json
import subprocess
from pathlib import Path

from tests.support.needs import need, program
from tests.support.network import wait_for

DICOMWEB = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")


class Namespace:
    def __init__(self):
        script = f"{program('ip')} link set lo up && echo up && exec cat"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.processes = [subprocess.Popen([program("unshare"), "-rn", "sh", "-c", script], **pipes)]
        need(self.processes[0].stdout.readline(), "network namespaces are not allowed here")
        self.prefix = ["nsenter", f"--target={self.processes[0].pid}", "--user", "--net", "--preserve-credentials"]
        self._login = ()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()

    def start(self, name, *arguments):
        self.processes.append(subprocess.Popen([*self.prefix, program(name), *arguments]))

    def run(self, name, *arguments):
        return subprocess.run([*self.prefix, program(name), *map(str, arguments)], stdout=subprocess.PIPE)

    def launcher(self, name, folder):
        """A script that starts this program in the namespace."""
        (path := folder / name).write_text(f'#!/bin/sh\nexec {" ".join(self.prefix)} {program(name)} "$@"')
        path.chmod(0o755)
        return path

    def start_orthanc(self, folder, login=None, **configuration):
        need(DICOMWEB.exists(), "Orthanc's DICOMweb plugin is not installed")
        if login:
            configuration |= {"AuthenticationEnabled": True, "RegisteredUsers": dict([login.split(":")])}
            self._login = "--user", login
        storage = dict.fromkeys(("StorageDirectory", "IndexDirectory"), str(folder / "orthanc"))
        (folder / "orthanc.json").write_text(json.dumps(configuration | storage | {"Plugins": [str(DICOMWEB)]}))
        self.start("Orthanc", folder / "orthanc.json")
        wait_for(lambda: self.get("/system"))

    def get(self, path, data=None, method=None):
        """Orthanc's answer; empty if it is an error."""
        how = [*self._login, *(("--data-binary", data) if data else ()), *(("-X", method) if method else ())]
        return self.run("curl", "-sf", "--noproxy", "*", *how, f"http://127.0.0.1:8042{path}").stdout
