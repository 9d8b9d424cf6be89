"""A loopback server that speaks the Hugging Face Hub's API."""

import hashlib
import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "c0ffee" * 6 + "abcd"


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        commit = next((one for one in self.server.earlier if one in path), self.server.commit)
        files = self.server.earlier.get(commit, self.server.files)
        files = next((own for name, own in self.server.repositories.items() if name in path), files)
        self.server.requests.append((self.command, path, self.headers.get("Authorization")))
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.refusal:
            return self.send_error(self.server.refusal)
        entries = [
            {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
            for name, data in files.items()
        ]
        if "/resolve/" in path:
            body = files.get(path.split("/", 6)[6])
        elif "/tree/" in path:
            below = "/".join(path.split("/")[7:])
            folders = [] if below else [{"type": "directory", "path": "data", "oid": "0"}]
            body = json.dumps(folders + [one for one in entries if one["path"].startswith(below)]).encode()
        elif "/paths-info/" in path:
            body = b"[]"
        else:
            body = json.dumps({"id": "owner/set", "sha": commit}).encode()
        self.send_response(404 if body is None else 200)
        if body is None:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("X-Repo-Commit", commit)
        if path.rpartition("/")[2] in self.server.wrong_size:
            self.send_header("X-Linked-Size", str(len(body) + 7))
        self.send_header("ETag", hashlib.sha1(body or b"").hexdigest())
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body or b"")
        return None

    do_HEAD = do_POST = do_CONNECT = do_GET

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(files, repositories=None):
    """Every repository holds `files`, but for those that `repositories` gives their own."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.refusal, server.wrong_size = [], None, set()
        server.commit, server.earlier = COMMIT, {}
        server.files, server.repositories = files, repositories or {}
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def environment(hub, tmp_path, offline=False):
    address = f"http://127.0.0.1:{hub.server_port}"
    variables = {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "home"), "HF_TOKEN": "dummy"}
    # A request for any other host would arrive here too, and be seen.
    variables |= {"HTTPS_PROXY": address, "NO_PROXY": "127.0.0.1", "PATH": os.environ["PATH"]}
    return variables | {"HF_HUB_OFFLINE": str(int(offline)), "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
