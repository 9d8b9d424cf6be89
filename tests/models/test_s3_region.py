"""The region that links are signed for. SeaweedFS takes any, so the bucket here answers as AWS documents."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from docvqa.models.s3_links import _Bucket
from tests.tools.test_links import IMAGE, links_to


class BucketInIreland(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_HEAD(self):
        # Keys that may only put and get objects cannot ask about their bucket.
        self.reply(403)

    def do_PUT(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.reply(200 if "/eu-west-1/s3/" in self.headers["authorization"] else 400)

    def reply(self, status):
        self.send_response(status)
        self.send_header("x-amz-bucket-region", "eu-west-1")
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for name in ("BUCKET", "ACCESS_KEY", "SECRET_KEY"):
        monkeypatch.setenv(f"DOCVQA_S3_{name}", "dummy")


async def test_the_bucket_is_asked_for_its_region(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), BucketInIreland) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("DOCVQA_S3_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        try:
            [link] = await links_to(IMAGE)
        finally:
            server.shutdown()
    assert "/eu-west-1/s3/aws4_request" in unquote(link)


@pytest.mark.parametrize(
    ("host", "region"),
    [("s3.eu-west-1.amazonaws.com", "eu-west-1"), ("s3.us-west-004.backblazeb2.com", "us-west-004")],
)
def test_until_then_the_address_names_it(monkeypatch, host, region):
    """Signing sends nothing."""
    monkeypatch.setenv("DOCVQA_S3_ENDPOINT", f"https://{host}")
    assert f"/{region}/s3/aws4_request" in unquote(_Bucket("the test").sign("page"))
