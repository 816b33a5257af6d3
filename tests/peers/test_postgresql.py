"""A node and workers on one PostgreSQL database and one data folder."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from angionode.store.heartbeats import members
from tests.support.files import xa
from tests.support.needs import need
from tests.support.network import ANGIONODE, Service, free_port, owed, store, wait_for


@pytest.fixture
def postgresql():
    """Yields the URL, and pg_ctl."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), *filter(None, [shutil.which("pg_ctl")])]
    need(found, "PostgreSQL is not installed")
    user, port = "postgres" if os.getuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        options = f"-p {port} -k {folder} -c listen_addresses=127.0.0.1"

        def control(*arguments):
            command = [found[0], "-D", f"{folder}/db", "-l", f"{folder}/log", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        control("initdb", "-o", "--no-sync -U angionode -A trust")
        control("start", "-o", options)
        yield f"postgresql://angionode@127.0.0.1:{port}/postgres", control
        control("stop", "-m", "immediate")


def test_the_work_of_a_lost_worker_is_taken_over(tiny, postgresql, start_node, make_pacs, tmp_path):
    (hold := tmp_path / "hold").touch()
    (url, pg_ctl), pacs = postgresql, make_pacs().start()
    shared = {"plugins": "tiny", "options__tiny__hold": hold, "database": url, "takeover_seconds": 4}
    node = start_node(f"--to={pacs.address}", **shared)
    with ExitStack() as stack:
        command = [*ANGIONODE, "worker", *node.common]
        doomed, survivor = (
            stack.enter_context(Service(command, tmp_path / f"{name}.log", "working as", shared)) for name in "ab"
        )
        runs = [xa() for _ in range(9)]
        store(node.port, *runs)
        wait_for(lambda: sum(job.starts.exists() for job in node.jobs()) == 3)  # each of the three holds one
        for child in psutil.Process(doomed.process.pid).children():
            child.send_signal(signal.SIGSTOP)
            stack.callback(child.kill)
        doomed.kill()
        hold.unlink()
        wait_for(lambda: all(job.outcome() and not owed(job, pacs.address) for job in node.jobs()))
        assert len(pacs.received) == sum(len(pacs.answers(run)) for run in runs) == 27
        assert "taking over the work of" in node.log
        assert " analyzed in " in survivor.log
        assert len(members(node.spool)) == 2
        assert not (node.spool.root / "jobs.sqlite").exists()

        pg_ctl("stop", "-m", "immediate")
        late = xa()
        assert store(node.port, late)[0].Status == 0, "the spool takes runs while the database is away"
        pg_ctl("restart")
        wait_for(lambda: len(pacs.answers(late)) == 3)

        survivor.process.terminate()
        assert survivor.process.wait(60) == 0
    node.variables["ANGIONODE_OPTIONS__TINY__VERSION"] = "other"
    assert "other plugins, models or options than this worker" in node.run("worker").stderr
    node.common = [f"--data-dir={tmp_path}/elsewhere"]
    assert "belongs to another data folder" in node.run("serve").stderr
