"""docs/conformance.md against the code, and against what a node really negotiates."""

import re
from pathlib import Path

from pydicom import uid

from angionode.dicom.read.codecs import CODECS, NATIVE
from angionode.dicom.read.instance import XA_CLASSES
from angionode.net import dimse, intake, listener, states
from tests.support.files import xa
from tests.support.network import associate, store, wait_for

DOCS = Path(__file__).parents[3] / "docs"


def table(heading):
    section = (DOCS / "conformance.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    rows = [line for line in section.splitlines() if line.startswith("| ")][1:]
    return [[cell.strip().replace("`", "") for cell in row.split("|")[1:-1]] for row in rows]


def test_classes_syntaxes_and_statuses():
    services = table("Services")
    assert all(uid.UID(number).name.removesuffix(" SOP Class") == name for name, number, _ in services)
    assert {number for _, number, role in services if "SCP" in role} == {dimse.VERIFICATION, *XA_CLASSES}
    users = {dimse.VERIFICATION, dimse.COMMITMENT, *dimse.CLASSES.values()}
    assert {number for _, number, role in services if "SCU" in role} == users
    ranks = {number: int(rank) for _, number, rank in table("Transfer syntaxes received")}
    assert ranks == {syntax: listener.preference(syntax) + 1 for syntax in (*NATIVE, *CODECS)}
    returned = [intake.SUCCESS, intake.OUT_OF_RESOURCES, intake.CANNOT_UNDERSTAND]
    assert [int(status, 16) for status, *_ in table("Statuses returned")] == returned
    for statuses, _, state in table("Statuses received"):
        assert {states.reply_for(int(each, 16)).state for each in statuses.split(", ")} == {state}


def test_a_node_does_as_the_manual_says(tiny, start_node, make_pacs):
    pacs, requests = make_pacs().start(), []
    pacs.respond = lambda event: requests.append(event.assoc.requestor.primitive) or 0
    node = start_node(f"--to={pacs.address}", plugins="tiny")
    offered = [(sop_class, row[1]) for sop_class in XA_CLASSES for row in table("Transfer syntaxes received")]
    association = associate(node.port, offered)
    assert [(each.abstract_syntax, each.transfer_syntax[0]) for each in association.accepted_contexts] == offered
    association.release()
    peer = association.acceptor
    assert [value for _, value in table("Associations")] == [
        peer.implementation_class_uid,
        peer.implementation_version_name,
        peer.primitive.application_context_name,
        *map(str, (peer.maximum_length, listener.ASSOCIATIONS, listener.IDLE_SECONDS)),
        *map(str, (states.CONNECT_SECONDS, states.TIMEOUT_SECONDS)),
    ]
    assert associate(node.port, offered, called="OTHER").acceptor.primitive.diagnostic == 7

    store(node.port, xa())
    wait_for(lambda: " stored" in node.log)
    proposed = [number for _, number in table("Transfer syntaxes proposed")]
    contexts = {each.abstract_syntax: each.transfer_syntax for each in requests[0].presentation_context_definition_list}
    assert contexts == dict.fromkeys([*dimse.CLASSES.values(), dimse.VERIFICATION], proposed)
    assert not any(element.is_private for each in pacs.received for element in each.iterall())

    exported = set(re.findall(r"# TYPE (angionode_\w+)", node.http("GET", "/metrics").data.decode()))
    assert exported == set(re.findall(r"^\| `(angionode_\w+)`", (DOCS / "operating.md").read_text(), re.MULTILINE))
