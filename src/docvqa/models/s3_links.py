"""Presigned links to images in an S3-compatible bucket, for services that want a URL.

The address, region and keys are always given to boto3, so it never looks for them on a metadata service.
"""

import asyncio
import hashlib
import os
import re
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import urlsplit

from docvqa.core.errors import EndpointDown, SetupError, require_extra
from docvqa.core.models import EncodedImage
from docvqa.util.caches import AsyncLruCache

T = TypeVar("T")

LINK_SECONDS = 6 * 3600
LOOPBACK = ("localhost", "127.0.0.1", "::1")
_REMEMBERED_UPLOADS = 100_000
_THREADS = 8
_NEEDED = ("ENDPOINT", "BUCKET", "ACCESS_KEY", "SECRET_KEY")
_FIRST_REGION = "us-east-1"
_REGION_IN_ADDRESS = re.compile(r"//s3[.-](?:dualstack\.)?([a-z]{2}(?:-[a-z]+)+-\d+)\.")


@dataclass(frozen=True)
class LinkedImage(EncodedImage):
    link: str = field(repr=False)


class ImageLinks:
    """Uploads images and signs links to them, on one event loop. Making one contacts nothing."""

    def __init__(self) -> None:
        self._bucket: _Bucket | None = None
        self._uploads: AsyncLruCache[str] = AsyncLruCache(_REMEMBERED_UPLOADS)
        self._threads = ThreadPoolExecutor(_THREADS, "s3")

    def prepare(self, label: str) -> None:
        """Checks the variables and the extra on behalf of the setting `label`, and contacts nothing."""
        self._bucket = self._bucket or _Bucket(label)

    async def linked(self, image: EncodedImage) -> LinkedImage:
        """Uploads each content once. The link is signed anew, so a long run never sends an expired one."""
        bucket = self._bucket
        assert bucket is not None, "prepare() comes first"
        key = await self._run(lambda: _key(image))
        await self._uploads.get(key, lambda: self._run(lambda: bucket.upload(key, image)))
        link = await self._run(lambda: bucket.sign(key))
        return LinkedImage(image.data, image.mime, image.size, image.content_size, link)

    async def aclose(self) -> None:
        self._uploads.clear()
        self._threads.shutdown(wait=False, cancel_futures=True)
        if self._bucket:
            self._bucket.close()

    async def _run(self, job: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, job)


def _key(image: EncodedImage) -> str:
    return f"docvqa/v1/{hashlib.sha256(image.data).hexdigest()}.{image.mime.removeprefix('image/')}"


class _Bucket:
    def __init__(self, label: str) -> None:
        if missing := [f"DOCVQA_S3_{name}" for name in _NEEDED if not _variable(name)]:
            raise SetupError(f"{label} needs {', '.join(missing)}: set in .env or the shell.")
        require_extra(label, "s3", "boto3")
        self._name = _variable("BUCKET")
        self._knows_region, self._asking = bool(_variable("REGION")), threading.Lock()
        in_address = _REGION_IN_ADDRESS.search(_variable("ENDPOINT"))
        self._connect(_variable("REGION") or (in_address[1] if in_address else _FIRST_REGION))

    def _connect(self, region: str) -> None:
        self._uploader = _client("ENDPOINT", region)
        # A signature covers the host, so a link cannot be pointed at another address afterwards.
        self._signer = _client("PUBLIC_ENDPOINT", region) if _variable("PUBLIC_ENDPOINT") else self._uploader

    def _learn_region(self) -> None:
        """Asks the bucket for its region. boto3 corrects a wrong one in an upload, but not in a link."""
        from botocore.exceptions import ClientError

        with self._asking:
            if self._knows_region:
                return
            try:
                answer = self._uploader.head_bucket(Bucket=self._name)
            except ClientError as error:
                # A refusal names the region too.
                answer = error.response
            if region := answer["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region"):
                self._uploader.close()
                self._connect(region)
            self._knows_region = True

    def upload(self, key: str, image: EncodedImage) -> str:
        from botocore.exceptions import BotoCoreError, ClientError, ParamValidationError

        failed = f"Cannot upload an image to the bucket {self._name}"
        try:
            self._learn_region()
            self._uploader.put_object(Bucket=self._name, Key=key, Body=image.data, ContentType=image.mime)
        except ParamValidationError:
            raise SetupError(f"DOCVQA_S3_BUCKET={self._name} is not the name of a bucket.") from None
        except ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            said = f"{failed}: HTTP {status}, {error.response['Error'].get('Code')}."
            if status >= 500 or status in (408, 429):
                raise EndpointDown(said) from None
            raise SetupError(f"{said} Check that it exists, and the DOCVQA_S3_ variables.") from None
        except BotoCoreError as error:
            raise EndpointDown(f"{failed}: {error} Check DOCVQA_S3_ENDPOINT.") from None
        return key

    def sign(self, key: str) -> str:
        where = {"Bucket": self._name, "Key": key}
        return str(self._signer.generate_presigned_url("get_object", where, ExpiresIn=LINK_SECONDS))

    def close(self) -> None:
        self._uploader.close()


def _variable(name: str) -> str:
    return os.environ.get(f"DOCVQA_S3_{name}", "").strip()


def _client(address_variable: str, region: str) -> Any:
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError

    # AWS's global address serves only the buckets of its first region.
    address = _variable(address_variable).replace("//s3.amazonaws.com", f"//s3.{region}.amazonaws.com")
    if not re.match(r"https?://[^/]", address):
        raise SetupError(f"DOCVQA_S3_{address_variable}: expected a URL such as http://localhost:9000.")
    try:
        config = Config(
            # AWS_DEFAULTS_MODE=auto would ask the metadata service for the machine's region.
            defaults_mode="standard",
            signature_version="s3v4",
            s3={"addressing_style": "path"},
            # Many S3-compatible servers refuse the checksum trailers that boto3 adds by default.
            request_checksum_calculation="when_required",
            retries={"mode": "standard", "total_max_attempts": 4},
            connect_timeout=10,
            read_timeout=30,
            proxies={} if urlsplit(address).hostname in LOOPBACK else None,
        )
        session = boto3.Session(
            aws_access_key_id=_variable("ACCESS_KEY"),
            aws_secret_access_key=_variable("SECRET_KEY"),
            region_name=region,
        )
        return session.client("s3", endpoint_url=address, config=config)
    except (BotoCoreError, ValueError) as error:
        raise SetupError(f"Cannot set up the S3 client: {error}. Check the DOCVQA_S3_ variables.") from None
