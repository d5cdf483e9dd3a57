import gzip
import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

import nblab as nl
from nblab.data import fashion_mnist_files

IMAGES = np.random.default_rng(0).integers(256, size=(3, 28, 28), dtype=np.uint8)
FILES = {
    "t10k-images-idx3-ubyte.gz": gzip.compress(bytes(16) + IMAGES.tobytes()),
    "t10k-labels-idx1-ubyte.gz": gzip.compress(bytes(8) + bytes([9, 0, 1])),
}


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The folder of a loopback server that stands in for the publishers'."""
    (folder := tmp_path / "served").mkdir()
    for name, content in FILES.items():
        (folder / name).write_bytes(content)
        monkeypatch.setitem(fashion_mnist_files.CHECKSUMS, name, hashlib.md5(content).hexdigest())
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        monkeypatch.setattr(
            fashion_mnist_files, "ADDRESS", f"http://127.0.0.1:{server.server_port}"
        )
        monkeypatch.setattr(fashion_mnist_files, "DEBIAN", tmp_path / "absent")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield folder
        server.shutdown()


def assert_is_the_served_set(data):
    assert data.frame.y.tolist() == ["Ankle boot", "T-shirt/top", "Trouser"]
    np.testing.assert_array_equal(data.frame.iloc[:, :784], IMAGES.reshape(3, -1))


def test_it_is_downloaded_once(served):
    assert_is_the_served_set(nl.samples.fashion_mnist("test"))
    for name in FILES:
        (served / name).unlink()
    assert_is_the_served_set(data := nl.samples.fashion_mnist("test"))
    assert data.code() == "nl.samples.fashion_mnist(part='test')"


def test_a_damaged_copy_is_fetched_again(served, tmp_path):
    nl.samples.fashion_mnist("test")
    (tmp_path / "nblab" / next(iter(FILES))).write_bytes(b"half")
    assert_is_the_served_set(nl.samples.fashion_mnist("test"))


def test_a_wrong_or_missing_file_is_refused_and_not_kept(served, tmp_path):
    (path := served / next(iter(FILES))).write_bytes(gzip.compress(bytes(16 + 784)))
    with pytest.raises(ValueError, match="does not have its checksum"):
        nl.samples.fashion_mnist("test")
    path.unlink()
    with pytest.raises(ValueError, match=r"download of .* failed \(HTTP Error 404"):
        nl.samples.fashion_mnist("test")
    assert not (tmp_path / "nblab").exists()


def test_a_download_stops_at_its_limit(served, monkeypatch):
    name, content = "t10k-images-idx3-ubyte.gz", bytes(3 * 2**20)
    (served / name).write_bytes(content)
    monkeypatch.setitem(fashion_mnist_files.CHECKSUMS, name, hashlib.md5(content).hexdigest())
    monkeypatch.setattr(fashion_mnist_files, "_MOST_BYTES", 1000)
    with pytest.raises(ValueError, match="does not have its checksum"):
        nl.samples.fashion_mnist("test")


@pytest.mark.skipif(
    not fashion_mnist_files.DEBIAN.is_dir(), reason="dataset-fashion-mnist is not installed"
)
def test_debians_copy_has_a_thousand_test_images_of_each_kind():
    data = nl.samples.fashion_mnist("test")
    assert data.row_shape == (28, 28)
    assert data.frame.y.value_counts().tolist() == [1000] * 10


def test_a_download_that_cannot_be_kept_is_still_used(served, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.warns(UserWarning, match="is full.* downloaded each time"):
        assert_is_the_served_set(nl.samples.fashion_mnist("test"))
    assert not list((tmp_path / "nblab").iterdir())
