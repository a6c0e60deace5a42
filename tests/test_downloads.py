"""The two downloads, from a server on this machine that misbehaves."""

import hashlib
import io
import select
import socket
import ssl
import subprocess
import sys
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme
from helpers import ROOT, free_port

import lab
from lab.features.weights import NETWORKS
from lab.workflows import xsdd

CONTENT = bytes(range(256)) * 100_000  # more than one of the hub client's chunks
# The hub's client reads its settings on import, so each fetch is a process of its own.
FETCH = f"""
import sys, time, lab.features.weights as w
time.sleep = lambda _: None
digest = "{hashlib.sha256(CONTENT).hexdigest()}"
w.NETWORKS["resnet18"] = w.NETWORKS["resnet18"]._replace(sha256=digest)
try:
    w.fetch_weights(("resnet18",))
except w.LabError as error:
    print(error)
print("kept" if w.local_weights("resnet18") else "missing")
"""


class Host(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        size = len(self.server.content)
        self.send_response(206 if self.start else 200)
        self.send_header("Content-Length", size - self.start)
        self.send_header("Content-Range", f"bytes {self.start}-{size - 1}/{size}")
        self.send_header("X-Repo-Commit", NETWORKS["resnet18"].revision)
        self.send_header("ETag", '"weights"')
        self.end_headers()

    def do_GET(self):
        if not self.path.endswith((".safetensors", ".zip")):
            return self.send_error(404)
        self.do_HEAD()
        self.server.asked.append((self.path, self.start))
        is_cut = len(self.server.asked) <= self.server.cuts
        end = len(self.server.content) // 2 if is_cut else None
        return self.wfile.write(self.server.content[self.start : end])

    def do_CONNECT(self):
        """As a proxy, to the one server that it was given."""
        self.server.asked.append(self.path)
        with socket.create_connection(self.server.upstream) as upstream:
            self.send_response(200)
            self.end_headers()
            peers = {upstream: self.connection, self.connection: upstream}
            while data := (ready := select.select(peers, [], [])[0][0]).recv(65536):
                peers[ready].sendall(data)


@contextmanager
def hosting(content=CONTENT, cuts=0, certificate=None, upstream=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Host) as server:
        server.content, server.cuts, server.upstream, server.asked = content, cuts, upstream, []
        if certificate:
            certificate.configure_cert(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()


def fetch(url, home, **more):
    settings = {"HF_ENDPOINT": url, "HF_HOME": str(home), "HF_HUB_DISABLE_TELEMETRY": "1"}
    done = subprocess.run(
        [sys.executable, "-c", FETCH], cwd=ROOT, env=settings | more, capture_output=True, text=True
    )
    assert not done.returncode, done.stderr
    return done.stdout


def test_weights_that_are_cut_off_resume_and_then_serve_offline(tmp_path):
    with hosting(cuts=1) as server:
        assert fetch(server.url, tmp_path) == "kept\n"
    (path, first), (_, second) = server.asked
    assert NETWORKS["resnet18"].revision in path and first == 0 < second
    assert fetch(server.url, tmp_path) == "kept\n"


@pytest.mark.parametrize(
    ("server", "message"),
    [({"cuts": 99}, "could not be downloaded"), ({"content": b"other"}, "wrong checksum")],
)
def test_bad_weights_are_not_kept_and_a_later_try_works(tmp_path, server, message):
    with hosting(**server) as bad:
        said = fetch(bad.url, tmp_path)
    assert message in said and said.endswith("missing\n")
    with hosting() as good:
        assert fetch(good.url, tmp_path) == "kept\n"


def test_weights_come_though_the_hubs_timeout_is_set_to_for_ever(tmp_path):
    with hosting() as server:
        assert fetch(server.url, tmp_path, HF_HUB_ETAG_TIMEOUT="1500000000") == "kept\n"


def test_weights_with_no_network_say_what_to_do(tmp_path):
    assert "DEFECT_LAB_WEIGHTS" in fetch(f"http://127.0.0.1:{free_port()}", tmp_path)


def test_weights_come_through_a_proxy_with_its_own_certificate(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(trusted := tmp_path / "authority.pem")
    with (
        hosting(certificate=authority.issue_cert("127.0.0.1")) as server,
        hosting(upstream=server.server_address) as proxy,
    ):
        assert fetch(server.url, tmp_path, HTTPS_PROXY=proxy.url).endswith("missing\n")
        said = fetch(server.url, tmp_path, HTTPS_PROXY=proxy.url, SSL_CERT_FILE=str(trusted))
    assert said == "kept\n" and proxy.asked


def test_x_sdd_that_is_cut_off_or_out_of_reach_leaves_nothing(workspace, monkeypatch):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as files:
        files.writestr("X-main/X-SDD/datas/scratch/1.png", CONTENT[:9000])
    with hosting(archive.getvalue(), cuts=99) as server:
        for url in (server.url, f"http://127.0.0.1:{free_port()}"):
            monkeypatch.setattr(xsdd, "URL", f"{url}/x.zip")
            with pytest.raises(lab.LabError, match="could not be downloaded"):
                lab.fetch_xsdd()
    assert server.asked and not [
        path for path in workspace.home.rglob("*") if path.suffix == ".zip"
    ]
