"""A saved URL keeps no secret, and never reloads another table."""

import http.server
import json
import threading

import numpy as np
import pytest

import nblab as nl
from tests.sharing.test_bad_files import members_of, written
from tests.sharing.test_saving import everything_in


@pytest.fixture
def server():
    class Sheets(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            sheet = 7 if "gid=7" in self.path else 0
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"x,y\n1,{sheet}\n2,1\n3,2\n".encode())

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Sheets) as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def saved(url, folder):
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), nl.read(url, target="y"))
    nl.save(exp, folder / "a.nblab")
    return exp, folder / "a.nblab"


def test_the_same_sheet_is_reloaded(server, tmp_path):
    (exp := nl.load(saved(f"{server}/export?format=csv&gid=7", tmp_path)[1])).reload()
    assert exp.data.frame["y"].tolist() == [7, 1, 2]


@pytest.mark.parametrize("secret", ["token=hunter2", "t=hunter2", "hunter2"])
def test_a_secret_is_in_no_file_or_code_and_reloading_says_so(server, tmp_path, secret):
    exp, file = saved(f"{server}/export?gid=7&{secret}", tmp_path)
    exp.reload()
    assert "hunter2" not in everything_in(file).decode("latin-1") + nl.to_code(exp)
    with pytest.raises(ValueError, match="left out in case it is a secret"):
        nl.load(file).reload()


def test_an_address_whose_query_version_1_dropped_is_not_reloaded(server, tmp_path):
    file = saved(f"{server}/export", tmp_path)[1]
    document = json.loads(np.load(file)["nblab.json"]) | {"version": 1}
    with pytest.raises(ValueError, match="lacks its query"):
        nl.load(written(file, document, members_of(file)[1])).reload()
