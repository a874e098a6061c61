"""Downloads that appear whole and checked, or not at all."""

from __future__ import annotations

import http.client
import os
import pathlib
import shutil
import urllib.parse
import urllib.request
import zipfile

from rich.console import Console
from rich.markup import escape
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from edgewise.datasets.cache import sha256_of
from edgewise.drafts import publish, workspace_beside
from edgewise.graph import Path

_BLOCK = 1 << 18


def download_url(
    url: str,
    folder: Path,
    log: bool = True,
    filename: str | None = None,
    *,
    sha256: str | None = None,
    timeout: float = 60,
) -> str:
    """Returns the path of the file, which it fetches unless it is there already.

    Args:
        log: Shows progress on the standard error.
        sha256: The file's digest. One that is there with another digest is fetched again.
        timeout: The most seconds to wait for the server at a time.
    """
    name = filename or os.path.basename(urllib.parse.unquote(urllib.parse.urlsplit(url).path))
    if name in ("", ".", ".."):
        raise ValueError(f"{url} ends in no file name: give filename=")
    target = pathlib.Path(folder, name)
    if target.is_file() and (sha256 is None or sha256_of(target) == sha256.lower()):
        return str(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    with workspace_beside(target) as workspace:
        draft = workspace / target.name
        try:
            _fetch(url, draft, log, timeout)
        except (OSError, http.client.HTTPException) as error:
            raise OSError(f"cannot download {url}: {error}") from None
        if sha256 is not None and (found := sha256_of(draft)) != sha256.lower():
            raise ValueError(f"{url} has the SHA-256 checksum {found}, not {sha256}")
        publish(draft, target)
    return str(target)


def _fetch(url: str, path: pathlib.Path, log: bool, timeout: float) -> None:
    columns = "{task.description}", BarColumn(), DownloadColumn(), TimeRemainingColumn()
    with (
        urllib.request.urlopen(url, timeout=timeout) as reply,
        open(path, "wb") as file,
        Progress(*columns, console=Console(stderr=True), disable=not log) as progress,
    ):
        length = reply.headers.get("Content-Length", "")
        size = int(length) if length.isdigit() else None
        task = progress.add_task(escape(path.name), total=size)
        while block := reply.read(_BLOCK):
            progress.advance(task, file.write(block))
        if size is not None and file.tell() != size:
            raise OSError(f"it ended after {file.tell():,} of {size:,} bytes")


def extract(archive: Path, folder: Path) -> None:
    """Unpacks a zip or tar archive, and nothing of it outside the folder."""
    if zipfile.is_zipfile(archive):
        shutil.unpack_archive(archive, folder, "zip")
    else:
        shutil.unpack_archive(archive, folder, "tar", filter="data")
