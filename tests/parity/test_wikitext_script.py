"""scripts/wikitext-103.sh, against a server on this machine that holds a small archive of the same form."""

import hashlib
import io
import json
import subprocess
import threading
import zipfile
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from runs import BINARY, ROOT, SAMPLE, attempt, succeed

ARTICLES = {"train": 30, "valid": 4, "test": 3}


def make_archive() -> bytes:
    documents = iter((SAMPLE / "train.txt").read_text().split("\n\n"))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for part, count in ARTICLES.items():
            bodies = [next(documents).replace("\n", " ") for _ in range(count)]
            text = "".join(f" \n = Title = \n \n {body} \n \n = = Notes = = \n \n None . \n" for body in bodies)
            archive.writestr(f"wikitext-103-raw/wiki.{part}.raw", text)
    return buffer.getvalue()


ARCHIVE = make_archive()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = {"/whole": ARCHIVE, "/cut": ARCHIVE[:-10], "/other": ARCHIVE[::-1]}.get(self.path)
        self.send_response(200 if body else 302 if self.path == "/moved" else 404)
        self.send_header("Location", "/whole")
        self.send_header("Content-Length", str(len(ARCHIVE) if body else 0))
        self.end_headers()
        self.wfile.write(body or b"")


@pytest.fixture(scope="module")
def server() -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def run_script(url: str, *operands: Path) -> subprocess.CompletedProcess[str]:
    sha256 = hashlib.sha256(ARCHIVE).hexdigest()
    variables = {"PRETRAIN": BINARY, "WIKITEXT_URL": url, "WIKITEXT_SHA256": sha256, "no_proxy": "127.0.0.1"}
    return attempt([ROOT / "scripts/wikitext-103.sh", *operands], variables)


def test_from_download_to_training(server: str, tmp_path: Path) -> None:
    out = tmp_path / "wiki text"
    done = run_script(f"{server}/moved", out)
    assert done.returncode == 0, done.stderr
    assert {part: json.loads((out / part / "corpus.json").read_text())["documents"] for part in ARTICLES} == ARTICLES
    flags = ["--config=bert_tiny.cfg", "--device=cpu", "--steps=1", "--batch-size=2", "--out", tmp_path / "run"]
    succeed([BINARY, "--data", out / "train", "--eval-data", out / "valid", *flags])
    assert "eval_mlm_loss" in (tmp_path / "run/metrics.jsonl").read_text()

    # The archive is kept, so another vocabulary needs no second download.
    succeed([BINARY, "vocab", SAMPLE / "valid.txt", "--size=200", "--out", tmp_path / "my vocab.txt"])
    assert run_script(f"{server}/absent", out, tmp_path / "my vocab.txt").returncode == 0
    assert (out / "test/vocab.txt").read_text() == (tmp_path / "my vocab.txt").read_text()


@pytest.mark.parametrize(("path", "cause"), [("absent", "failed"), ("cut", "failed"), ("other", "SHA-256")])
def test_a_bad_download_prepares_nothing(server: str, tmp_path: Path, path: str, cause: str) -> None:
    done = run_script(f"{server}/{path}", tmp_path)
    assert done.returncode == 1
    assert cause in done.stderr.splitlines()[-1]
    assert [found.name for found in tmp_path.iterdir() if found.suffix != ".partial"] == []
