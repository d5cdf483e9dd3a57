"""Reading from a TLS server of our own, on loopback."""

import http.server
import shutil
import ssl
import subprocess
import threading

import pytest

import nblab as nl

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="there is no openssl")


class Table(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "12")
        self.end_headers()
        self.wfile.write(b"x,y\n1,2\n3,4\n")

    def log_message(self, *_):
        pass


@pytest.fixture
def port(tmp_path, monkeypatch):
    """Its certificate is for 127.0.0.1, signed by itself, and lies in own.pem."""
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr("urllib.request._opener", None)  # It keeps the issuers that it has read.
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out own.pem -subj /CN=own"
    make += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "own.pem", tmp_path / "key.pem")
    with http.server.HTTPServer(("127.0.0.1", 0), Table) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server.server_port
        server.shutdown()


def test_an_unknown_issuer_is_not_taken_for_a_wrong_address(port):
    with pytest.raises(ValueError, match=r"certificate is not trusted .*SSL_CERT_FILE") as refusal:
        nl.read(f"https://127.0.0.1:{port}/table.csv")
    assert "Check the address" not in str(refusal.value)


def test_the_advice_works_but_not_for_another_name(port, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "own.pem"))
    assert len(nl.read(f"https://127.0.0.1:{port}/table.csv")) == 2
    with pytest.raises(ValueError, match=r"not valid for 'localhost'\)\. Tell the server's owner"):
        nl.read(f"https://localhost:{port}/table.csv")
