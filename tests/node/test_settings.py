import re
from pathlib import Path

import pytest

from angionode.errors import SetupError
from angionode.settings import Destination, Settings, load_settings


def test_flags_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    config = tmp_path / "node.toml"
    config.write_text('port = 1\nhttp_port = 1\nae_title = "FILE"\n[options.coronary]\ngate = false\n')
    monkeypatch.setenv("ANGIONODE_PORT", "2")
    monkeypatch.setenv("ANGIONODE_HTTP_PORT", "2")
    monkeypatch.setenv("ANGIONODE_TO", "A@pacs.example:104, B@[::1]:105")
    monkeypatch.setenv("ANGIONODE_OPTIONS__CORONARY__METHOD", "yolo-angio")
    settings = load_settings(config, port=3, host=None)
    assert (settings.port, settings.http_port, settings.ae_title, settings.host) == (3, 2, "FILE", "127.0.0.1")
    assert settings.to == [Destination("A", "pacs.example", 104), Destination("B", "::1", 105)]
    assert settings.options == {"coronary": {"gate": False, "method": "yolo-angio"}}


def test_a_file_saved_on_windows(tmp_path):
    (tmp_path / "node.toml").write_bytes(b"\xef\xbb\xbfport = 104\r\n")
    assert load_settings(tmp_path / "node.toml").port == 104


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("prot = 104", "prot: unknown key"),
        ("port = 70000", "port: Input should be less"),
        ("\nport = ", "end of document"),
        ('to = ["pacs:104"]', "AE@HOST:PORT"),
        ('ae_title = "SEVENTEEN_LETTERS"', "not an AE title"),
        ('host = "0.0.0.0"', "needs a list of allowed senders"),
        ('allow = ["PACS@everywhere"]', "allow.0"),
    ],
)
def test_a_fault_is_named(tmp_path, content, message):
    (tmp_path / "node.toml").write_text(content)
    with pytest.raises(SetupError, match=message):
        load_settings(tmp_path / "node.toml")


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
    assert set(Settings.model_fields) <= set(re.findall(r"^\| `(\w+)`", manual, re.MULTILINE))
