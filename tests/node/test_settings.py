import re
from pathlib import Path

import pytest

from angionode.errors import SetupError
from angionode.settings import load_settings
from angionode.settings.addresses import Peer
from angionode.settings.reference import with_tables

ROOT = Path(__file__).parents[2]
PACS = "[destinations.pacs]\naddress = 'PACS@pacs:104'\n"


def test_flags_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    config = tmp_path / "node.toml"
    config.write_text('port = 1\nhttp_port = 1\nae_title = "FILE"\n[options.coronary]\ngate = false\n')
    monkeypatch.setenv("ANGIONODE_PORT", "2")
    monkeypatch.setenv("ANGIONODE_HTTP_PORT", "2")
    monkeypatch.setenv("ANGIONODE_TO", "A@pacs.example:104, B@[::1]:105")
    monkeypatch.setenv("ANGIONODE_OPTIONS__CORONARY__METHOD", "yolo-angio")
    settings = load_settings(config, port=3, host=None)
    assert (settings.port, settings.http_port, settings.ae_title, settings.host) == (3, 2, "FILE", "127.0.0.1")
    assert settings.to == [Peer("A", "pacs.example", 104), Peer("B", "::1", 105)]
    assert settings.options == {"coronary": {"gate": False, "method": "yolo-angio"}}


def test_a_file_saved_on_windows(tmp_path):
    (tmp_path / "node.toml").write_bytes(b"\xef\xbb\xbfport = 104\r\n")
    assert load_settings(tmp_path / "node.toml").port == 104


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("prot = 104", "prot: unknown key"),
        ("port = 70000", "port: Input should be less"),
        ("\nport = ", "line 2"),
        ('to = ["pacs:104"]', "AE@HOST:PORT"),
        ('ae_title = "SEVENTEEN_LETTERS"', "not an AE title"),
        ('host = "0.0.0.0"', "needs a list of allowed senders"),
        ('allow = ["PACS@everywhere"]', "allow.0"),
        ('http_password = "hunter2"', "http_password: .* at least 12"),
        ('database = "mysql://u:hunter2@db/x"', "database: not of the form"),
        ("[tls]\nclient_ca = 'ca.pem'", "tls: `key` and `client_ca` need"),
        ("[tls]\ncert = 'a.pem'", "tls.cert: unknown key"),
        (PACS + "port = 104", "destinations.pacs.port: unknown key"),
        (PACS + "objects = ['pdf']", "destinations.pacs.objects.0: Input should be 'seg'"),
        (PACS + "url = 'https://pacs/dicom-web'", "destinations.pacs: give exactly one"),
        (PACS + "ca = 'ca.pem'", "destinations.pacs: this would be sent in the clear"),
        ("[destinations.web]\nurl = 'http://pacs'\ntls = true", "in the clear"),
        ("[destinations.web]\nurl = 'https://u:hunter2@pacs'", "destinations.web.url: a URL is logged"),
        ("[destinations.PACS]\nreply_port = 104", "destinations.PACS: a destination's name"),
        ("to = ['PACS@pacs:104']\n" + PACS, "is a destination already"),
        ("allow = ['LAB@::1']\n" + PACS + "commitment = true", "PACS must be in `allow`"),
        (PACS + "[[rules]]\nto = 'pax'", r"rules.0.to: there is no \[destinations.pax\]"),
        (PACS + "[destinations.back]\nreply_port = 1\n[[rules]]\nto = 'pacs'", "destinations.back: no rule"),
        (PACS + "[[rules]]\ncalling_ae = 'LAB'", "rules.0: give either"),
        ("[[rules]]\ndrop = true\nmatch.StationNam = 'x'", "rules.0.match.StationNam: .* perhaps StationName"),
        ("[[rules]]\ndrop = true\nmatch.PixelData = 'x'", "only text and numbers"),
    ],
)
def test_a_fault_is_named(tmp_path, content, message):
    (tmp_path / "node.toml").write_text(content)
    with pytest.raises(SetupError, match=message) as raised:
        load_settings(tmp_path / "node.toml")
    assert "hunter2" not in str(raised.value)


def test_a_variable_adds_a_secret_to_a_table_of_the_file(tmp_path, monkeypatch):
    (tmp_path / "node.toml").write_text("[destinations.web]\nurl = 'https://pacs/dicom-web/studies/'\nusername = 'u'")
    monkeypatch.setenv("ANGIONODE_DESTINATIONS__WEB__PASSWORD", "123456")
    web = load_settings(tmp_path / "node.toml").destinations["web"]
    assert (web.url, web.password.get_secret_value()) == ("https://pacs/dicom-web", "123456")


def test_every_example_is_valid(tmp_path):
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    examples = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    examples += [file.read_text() for file in ROOT.glob("deploy/**/*.toml")]
    for example in examples:
        if "[project" not in example:
            (tmp_path / "node.toml").write_text(example)
            assert load_settings(tmp_path / "node.toml").model_fields_set


def test_the_manual_is_made_from_the_settings():
    manual = (ROOT / "docs" / "configuration.md").read_text()
    assert "| `reply_port` |" in manual
    assert with_tables(manual) == manual, "run `make docs`"
