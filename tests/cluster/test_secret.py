import ssl
import stat
from datetime import UTC, datetime

import pytest
from cryptography import x509

from ingle.cluster import secret as secrets
from ingle.cluster.tls import credentials
from ingle.errors import SettingsError
from ingle.home import state_path

GOOD = secrets.new_secret()


@pytest.fixture(autouse=True)
def no_variable(monkeypatch):
    monkeypatch.delenv(secrets.VARIABLE, raising=False)


def test_the_file_is_private_and_the_variable_comes_first(monkeypatch):
    with pytest.raises(SettingsError, match="ingle cluster"):
        secrets.require_secret()
    secrets.keep_secret(GOOD)
    assert stat.S_IMODE(secrets.secret_path().stat().st_mode) == 0o600
    assert secrets.require_secret() == GOOD
    with pytest.raises(SettingsError, match=f"has {len(GOOD)} characters"):
        secrets.checked("", "")
    secrets.secret_path().chmod(0o644)
    with pytest.raises(SettingsError, match="chmod 600"):
        secrets.require_secret()
    other = secrets.new_secret()
    monkeypatch.setenv(secrets.VARIABLE, f" {other}\r\n")
    assert secrets.require_secret() == other


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("hunter2", "is not a cluster secret"),
        (GOOD[:-1], "is not a cluster secret"),
        (GOOD.replace("-1-", "-2-"), "is not a cluster secret"),
        (GOOD[:20] + ("0" if GOOD[20] != "0" else "1") + GOOD[21:], "typing mistake"),
        (secrets.spelled(bytes(32)), "not random"),
        (secrets.spelled(b"password" * 4), "not random"),
    ],
    ids=["password", "cut", "version", "typo", "zeros", "repeats"],
)
def test_a_weak_or_mistyped_secret_is_refused_and_not_quoted(text, complaint):
    with pytest.raises(SettingsError, match=complaint) as refusal:
        secrets.checked(text, "X")
    assert text not in refusal.value.message


def test_the_certificate_comes_from_the_secret_alone_and_suits_any_clock():
    made = [credentials(secret) for secret in (GOOD, GOOD, secrets.new_secret())]
    for context in (made[0].dialling, made[0].answering):
        assert context.minimum_version is ssl.TLSVersion.TLSv1_3
        assert context.verify_mode is ssl.CERT_REQUIRED
        assert context.cert_store_stats()["x509"] == 1
    assert not list(state_path().iterdir())

    first, again, other = map(shown_certificate, made)
    assert first == again != other
    certificate = x509.load_der_x509_certificate(first)
    assert certificate.not_valid_before_utc < datetime(1970, 1, 1, tzinfo=UTC)
    assert certificate.not_valid_after_utc.year == 9999


def shown_certificate(both):
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = both.dialling.wrap_bio(down, up)
    for end in (client, both.answering.wrap_bio(up, down, server_side=True)):
        with pytest.raises(ssl.SSLWantReadError):
            end.do_handshake()
    client.do_handshake()
    return client.getpeercert(binary_form=True)
