"""The asynchronous routes of docling-serve 1.38, on loopback. It reads no text: each page says the same."""

import io
import json
import threading
import time
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image


class DoclingServer(ThreadingHTTPServer):
    """`faults` are statuses to answer with first. Pages whose width is in `bad_widths` fail."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key, self.seconds, self.faults, self.bad_widths = None, 0, [], set()
        self.forms, self.tasks = [], {}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self._refused():
            return
        if self.path != "/v1/convert/file/async":
            self._send(404, {"detail": "Not Found"})
            return
        form = {}
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        for part in message_from_bytes(head + body).get_payload():
            name = part.get_param("name", header="content-disposition")
            form.setdefault(name, []).append(part.get_payload(decode=True))
        self.server.forms.append(form)
        name = str(id(form))
        self.server.tasks[name] = Image.open(io.BytesIO(form["files"][0])).size, time.monotonic()
        self._send(200, {"task_id": name, "task_type": "convert", "task_status": "pending"})

    def do_GET(self):
        if self._refused():
            return
        route, _, name = self.path.rpartition("/")
        if route not in ("/v1/status/poll", "/v1/result") or name not in self.server.tasks:
            self._send(404, {"detail": "Task not found."})
            return
        size, started = self.server.tasks[name]
        if route == "/v1/status/poll":
            status = "success" if time.monotonic() - started >= self.server.seconds else "started"
            self._send(200, {"task_id": name, "task_type": "convert", "task_status": status})
        elif size[0] in self.server.bad_widths:
            errors = [{"component_type": "model", "module_name": "ocr", "error_message": "out of memory"}]
            self._send(200, {"document": {"filename": "page.png"}, "status": "failure", "errors": errors})
        else:
            self._send(200, {"document": _document(*size), "status": "success", "errors": []})

    def _refused(self):
        status = self.server.faults.pop(0) if self.server.faults else None
        if self.server.key and self.headers["X-Api-Key"] != self.server.key:
            status = 401
        if status:
            self._send(status, {"detail": "Refused."})
        return status

    def _send(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def _document(width, height):
    top = height / 2
    bbox = {"l": 10, "t": top - 20, "r": 60, "b": top - 30, "coord_origin": "BOTTOMLEFT"}
    content = {
        "body": {"children": [{"$ref": "#/texts/0"}]},
        "texts": [
            {
                "text": "Harbour dues",
                "label": "section_header",
                "prov": [{"page_no": 1, "bbox": bbox, "charspan": [0, 12]}],
            }
        ],
        "pages": {"1": {"size": {"width": width / 2, "height": top}, "page_no": 1}},
    }
    return {"filename": "page.png", "json_content": content}
