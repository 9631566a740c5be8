import subprocess

import pytest


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A self-signed certificate for the name `box.test`, and its key."""
    folder = tmp_path_factory.mktemp("tls")
    files = folder / "cert.pem", folder / "key.pem"
    request = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-days",
        "2",
        "-subj",
        "/CN=box.test",
    ]
    try:
        subprocess.run([*request, "-out", files[0], "-keyout", files[1]], check=True)
    except FileNotFoundError:
        pytest.skip("openssl is not installed")
    return files
