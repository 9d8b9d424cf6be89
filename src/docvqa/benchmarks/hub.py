"""Fetching one split from the Hugging Face hub. Only `HF_ENDPOINT` is contacted, and it is told nothing.

The hub is asked only for what its cache on this machine lacks, so a downloaded split needs no network.
"""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from docvqa.benchmarks.hub_cache import HubCache, Resolved
from docvqa.benchmarks.sources import DataFiles, Source
from docvqa.core.errors import SetupError

_TIMEOUT_SECONDS = 20
_DOWNLOADS_AT_ONCE = 8


def hub_files(source: Source, cache_dir: Path, file: str | None = None) -> DataFiles:
    """Finds or downloads the split's tables, or the one `file`, in whose name `{split}` is the split."""
    names = [file.format(split=source.split)] if file else None
    with _asking(source.dataset):
        from huggingface_hub import hf_hub_download

        cache = HubCache(source, cache_dir)
        if not (resolved := cache.downloaded(names)):
            commit = _commit(source.dataset, source.revision)
            resolved = Resolved(commit=commit, names=names or _split_names(replace(source, revision=commit)))
            for name in resolved.names:
                hf_hub_download(source.dataset, name, repo_type="dataset", revision=commit)
        cache.remember(resolved)
    snapshot = cache.snapshot(resolved.commit)
    return DataFiles([snapshot / name for name in resolved.names], resolved.commit, snapshot)


def hub_download(dataset: str, files: DataFiles, names: Iterable[str]) -> dict[str, str]:
    """Downloads what the snapshot of `files` lacks. Returns why, for each file that could not be had.

    A file that the commit does not have is no failure. If the hub is away and none is here, this raises.
    """
    wanted = list(dict.fromkeys(names))
    if outside := [name for name in wanted if name.startswith("/") or ".." in PurePosixPath(name).parts]:
        raise SetupError(f"{dataset} names a file outside itself: {outside[0]}.")
    with _asking(dataset), ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
        from huggingface_hub.errors import RemoteEntryNotFoundError

        missing = [
            name
            for name in wanted
            if try_to_load_from_cache(dataset, name, revision=files.revision, repo_type="dataset") is None
        ]
        outage = _outage(dataset, files.revision) if missing else None
        if outage and missing == wanted:
            raise outage

        def failure(name: str) -> str | None:
            nonlocal outage
            if outage:
                return str(outage)
            try:
                hf_hub_download(dataset, name, repo_type="dataset", revision=files.revision)
            except RemoteEntryNotFoundError:
                return None
            except Exception as error:
                outage = outage or _outage(dataset, files.revision)
                return (
                    f"Cannot get {name} of {dataset} from the Hugging Face hub: {_cause(error)}. Run again "
                    f"to retry, or put a good copy at {(files.snapshot or Path()) / name}."
                )
            return None

        return {name: why for name, why in zip(missing, pool.map(failure, missing), strict=True) if why}


def _commit(dataset: str, revision: str | None) -> str:
    """Asks the hub for a revision's commit. It does not retry, so an absent hub is reported at once."""
    from huggingface_hub import dataset_info

    return str(dataset_info(dataset, revision=revision, timeout=_TIMEOUT_SECONDS).sha)


def _outage(dataset: str, commit: str | None) -> SetupError | None:
    try:
        with _asking(dataset):
            _commit(dataset, commit)
    except SetupError as error:
        return error
    return None


@contextmanager
def _asking(dataset: str) -> Iterator[None]:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import constants

    # The variable comes too late if another part of the process imported the library first.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        yield
    except SetupError:
        raise
    except Exception as error:  # The two libraries and their HTTP client share no base class.
        fix = "Check the id, the connection and HF_TOKEN"
        if constants.HF_HUB_OFFLINE:
            fix = "Download it once without HF_HUB_OFFLINE"
        raise SetupError(
            f"Cannot get {dataset} from the Hugging Face hub: {_cause(error)}. {fix}, or give a local copy "
            "as data.dataset=PATH."
        ) from error


def _cause(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")


def _split_names(source: Source) -> list[str]:
    import datasets

    # Each of these contacts a host of its own: a download counter, and the dataset viewer.
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    datasets.config.USE_PARQUET_EXPORT = False
    builder = datasets.load_dataset_builder(source.dataset, source.subset, revision=source.revision)
    splits = {str(name): urls for name, urls in (builder.config.data_files or {}).items()}
    urls = next((splits[name] for name in source.split_names if name in splits), None)
    if not urls:
        raise source.no_such_split(", ".join(splits))
    # An address reads hf://datasets/owner/name@commit/path.
    return [url.partition("@")[2].partition("/")[2] for url in urls]
