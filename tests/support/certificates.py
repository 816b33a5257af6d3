"""Two authorities. `ca` signs `node` and `pacs`; `other-ca` signs `impostor`. All are made out to localhost."""

import ssl
import subprocess

from tests.support.needs import program


def make_certificates(folder):
    def make(name, *options):
        key = "-newkey", "rsa:2048", "-nodes", "-keyout", f"{name}.key"
        command = [program("openssl"), "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    for authority, names in (("ca", ("node", "pacs")), ("other-ca", ("impostor",))):
        make(authority, "-addext", "keyUsage=keyCertSign")
        for name in names:
            leaf = "-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE"
            make(name, "-CA", f"{authority}.pem", "-CAkey", f"{authority}.key", *leaf)
    return folder


def tls_table(folder):
    return f'[tls]\ncertificate = "{folder}/node.pem"\nkey = "{folder}/node.key"\nclient_ca = "{folder}/ca.pem"\n'


def context(folder, name=None, server=False):
    """One that trusts `ca`, and as a server demands a certificate."""
    purpose = ssl.Purpose.CLIENT_AUTH if server else ssl.Purpose.SERVER_AUTH
    made = ssl.create_default_context(purpose, cafile=folder / "ca.pem")
    made.verify_mode = ssl.CERT_REQUIRED
    if name:
        made.load_cert_chain(folder / f"{name}.pem", folder / f"{name}.key")
    return made
