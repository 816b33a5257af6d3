import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from angionode.settings import Settings
from angionode.store.routing import Router, Sender
from tests.support.files import item, xa
from tests.support.network import store, wait_for

RULES = """
to = ["ALL@all:104"]
[destinations]
pacs.address = "PACS@pacs:104"
research.url = "https://research/dicom-web"
back.reply_port = 4006
[[rules]]
match.PatientID = ["QA*", "PHANTOM"]
drop = true
[[rules]]
calling_ae = "LAB?"
to = ["back", "pacs"]
[[rules]]
match = { ImageType = "biplane *", Rows = 512, StudyDescription = "" }
to = "research"
[[rules]]
calling_ae = "STRAY"
drop = true
"""
BIPLANE = {"ImageType": ["ORIGINAL", "PRIMARY", "BIPLANE A"], "Rows": 512}


@pytest.mark.parametrize(
    ("title", "header", "names"),
    [
        ("LAB1", {}, ["back", "pacs"]),
        ("LAB1", {"PatientID": "qa-7"}, None),
        ("LAB1", BIPLANE, ["back", "pacs", "research"]),
        ("LAB12", {}, []),
        ("PACS", BIPLANE | {"Rows": 1024}, []),
        ("PACS", BIPLANE | {"StudyDescription": "PCI"}, []),
        ("STRAY", BIPLANE, ["research"]),
        ("STRAY", {}, None),
    ],
)
def test_rules_add_up_in_order(title, header, names):
    assert Router(Settings(**tomllib.loads(RULES))).names(Sender(title, "10.0.0.7"), item(**header)) == names


def test_each_sender_gets_its_reply():
    senders = [Sender("LAB1", "10.0.0.7"), Sender("LAB2", "10.0.0.8")]
    addresses = {route.address for route in Router(Settings(**tomllib.loads(RULES))).routes(senders, item())}
    assert addresses == {"ALL@all:104", "PACS@pacs:104", "LAB1@10.0.0.7:4006", "LAB2@10.0.0.8:4006"}


@given(*[st.text("ab[]!.^-(", min_size=1, max_size=5)] * 2)
def test_a_value_with_no_wildcard_matches_itself_alone(pattern, value):
    router = Router(Settings(rules=[{"match": {"StationName": pattern}, "drop": True}]))
    for each in (pattern, value):
        assert (router.names(Sender("A", "::1"), item(StationName=each)) is None) == (each == pattern)


def test_runs_go_where_the_rules_say(tiny, start_node, make_pacs):
    reports, sender = make_pacs().start(), make_pacs().start()
    sender.entity.require_called_aet = True
    config = f"""
        [destinations]
        reports = {{ address = "{reports.address}", objects = ["sr"] }}
        back = {{ reply_port = {sender.port} }}
        [[rules]]
        match.StationName = "ROOM 2"
        to = "reports"
        [[rules]]
        calling_ae = "PACS"
        to = "back"
        [[rules]]
        drop = true
    """
    node = start_node(config=config, plugins="tiny", keep_days=0, retry_seconds=1)
    unwanted, reported, replied = xa(), xa(StationName="Room 2"), xa()
    assert [response.Status for response in store(node.port, unwanted, reported)] == [0, 0]
    store(node.port, replied, calling="PACS")
    wait_for(lambda: not node.jobs())
    assert [(each.Modality, each.StudyInstanceUID) for each in reports.received] == [("SR", reported.StudyInstanceUID)]
    assert len(sender.received) == len(sender.answers(replied)) == 3
    assert "a rule says so" in node.log
    assert 'angionode_dropped_total{kind="a run that a rule drops"} 1.0' in node.http("GET", "/metrics").data.decode()
