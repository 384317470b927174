"""The script that downloads the paper's data, against a server on loopback."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from scripts.download_data import FILES, download


@pytest.fixture
def host(data, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name, (source, _) in FILES.items():
        (tmp_path / "host" / source).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(data / "proteins" / name, tmp_path / "host" / source / Path(name).name)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "host")
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_every_file_arrives_and_a_changed_one_is_never_replaced(host, data, tmp_path):
    download(tmp_path / "got", host)
    assert all((tmp_path / "got/proteins" / n).read_bytes() == (data / "proteins" / n).read_bytes() for n in FILES)
    edited = tmp_path / "got/proteins" / next(iter(FILES))
    edited.write_text("mine")
    with pytest.raises(SystemExit, match="checksum differs"):
        download(tmp_path / "got", host)
    assert edited.read_text() == "mine"


@pytest.mark.parametrize(
    ("spoil", "message"), [(lambda path: path.write_text("x"), "checksum differs"), (Path.unlink, "404")]
)
def test_a_wrong_or_missing_file_is_not_stored(host, tmp_path, spoil, message):
    spoil(next((tmp_path / "host").rglob("drksh3_JC.txt")))
    with pytest.raises(SystemExit, match=message):
        download(tmp_path / "got", host)
    assert not list(tmp_path.glob("got/**/*JC*"))
