"""TLS as BCP 195 recommends it, always verifying the peer that is called."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from pydantic import model_validator

from angionode.errors import SetupError
from angionode.settings.fields import Table

CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20:@SECLEVEL=2"
"""For TLS 1.2: forward secrecy, authenticated encryption, and keys of 2,048 bits or more. All of TLS 1.3 has these."""


def _context(protocol: int) -> ssl.SSLContext:
    """Nothing is left to the defaults, which differ between distributions and between releases of Python."""
    context = ssl.SSLContext(protocol)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(CIPHERS)
    context.options |= ssl.OP_NO_COMPRESSION | ssl.OP_NO_RENEGOTIATION
    # Not VERIFY_X509_STRICT, which refuses many hospitals' own authorities for a missing key identifier.
    context.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


@contextmanager
def _reading(key: str, path: Path | None) -> Iterator[None]:
    try:
        yield
    except ssl.SSLError as error:
        cause = (error.reason or "not PEM, or under a passphrase").lower().replace("_", " ")
        raise SetupError(f"settings: {key}: {path} cannot be used: {cause}") from None
    except OSError as error:
        raise SetupError(f"settings: {key}: {path}: {error.strerror}") from None


class Tls(Table):
    certificate: Path | None = None
    """The node's certificate and its chain, in PEM. Both ports then speak TLS only, and destinations are shown it"""
    key: Path | None = None
    """Its private key, if that is in a file of its own. It must have no passphrase"""
    listen: bool = True
    """`false` keeps both ports plain, and uses the certificate for destinations alone"""
    client_ca: Path | None = None
    """Senders, by C-STORE or STOW-RS, must then show a certificate that one of these authorities signed"""

    @model_validator(mode="after")
    def _has_a_certificate(self) -> Self:
        if (self.key and not self.certificate) or (self.client_ca and not (self.certificate and self.listen)):
            raise ValueError("`key` and `client_ca` need `certificate`, and `client_ca` needs `listen`")
        return self

    def _identified(self, context: ssl.SSLContext) -> ssl.SSLContext:
        if self.key:
            with _reading("tls.key", self.key):
                self.key.read_bytes()  # OpenSSL would not say which of the two files it cannot read
        if self.certificate:
            with _reading("tls.certificate", self.certificate):
                context.load_cert_chain(self.certificate, self.key, password="")
        return context

    def server_context(self) -> ssl.SSLContext | None:
        if not (self.certificate and self.listen):
            return None
        context = _context(ssl.PROTOCOL_TLS_SERVER)
        if self.client_ca:
            with _reading("tls.client_ca", self.client_ca):
                context.load_verify_locations(self.client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
        return self._identified(context)

    def client_context(self, name: str, ca: Path | None) -> ssl.SSLContext:
        """For calling the destination `name`, whose certificate `ca` must have signed, or else a system authority."""
        context = _context(ssl.PROTOCOL_TLS_CLIENT)
        if ca is None:
            context.load_default_certs()
        else:
            with _reading(f"destinations.{name}.ca", ca):
                context.load_verify_locations(ca)
        return self._identified(context)
