"""TLS 1.3 between members. The secret gives one key and one certificate, which each end demands."""

import ssl
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from ingle.errors import SettingsError
from ingle.home import state_folder

# The whole range that X.509 can spell, so that no clock is too wrong.
_VALID_FROM = datetime(1950, 1, 1, tzinfo=UTC)
_VALID_UNTIL = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Credentials:
    dialling: ssl.SSLContext
    answering: ssl.SSLContext


def credentials(secret: str) -> Credentials:
    seed = HKDF(hashes.SHA256(), 32, salt=None, info=b"ingle cluster key 1").derive(secret.encode())
    key = Ed25519PrivateKey.from_private_bytes(seed)
    certificate = _certificate(key)
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    try:
        # The ssl module takes a key only from a file.
        with tempfile.TemporaryDirectory(dir=state_folder()) as folder:
            file = Path(folder, "key.pem")
            file.write_bytes(private + certificate)
            dialling = _context(ssl.PROTOCOL_TLS_CLIENT, file, certificate)
            answering = _context(ssl.PROTOCOL_TLS_SERVER, file, certificate)
    except OSError as error:
        raise SettingsError(f"Cannot prepare the cluster's key: {error}.") from None
    answering.num_tickets = 0
    return Credentials(dialling, answering)


def _certificate(key: Ed25519PrivateKey) -> bytes:
    """The same bytes on each member, for Ed25519 signs without chance. Anyone may see them."""
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "member")])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, _VALID_FROM, _VALID_UNTIL)
    return builder.sign(key, None).public_bytes(Encoding.PEM)


def _context(side: int, own: Path, trusted: bytes) -> ssl.SSLContext:
    context = ssl.SSLContext(side)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(own)
    context.load_verify_locations(cadata=trusted.decode())
    return context
