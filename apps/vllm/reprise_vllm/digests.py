"""Names weights by their content, so that copies agree and a changed file does not."""

import fcntl
import hashlib
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from .errors import RepriseError

SHA256 = re.compile("[0-9a-f]{64}")
# A download folder has only the weights, and no configuration.
MARKER_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "config.json",
    "params.json",
    "adapter_config.json",
)
HASHING_THREADS = 8
CHUNK_BYTES = 4 << 20


def locate(name: str, revision: str | None = None, download_folder: str | None = None) -> Path:
    """A path, or a model of the hub that vLLM has downloaded."""
    if (path := Path(name).expanduser()).exists():
        return path
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # It is no id either.
        for folder in (download_folder, None):
            for file in MARKER_FILES:
                found = try_to_load_from_cache(name, file, cache_dir=folder, revision=revision)
                if isinstance(found, str):
                    return Path(found).parent
    raise RepriseError(f"{name!r} is neither a path nor in the hub's cache")


def weight_files(place: Path) -> list[Path]:
    if place.is_file():
        return [place]
    for suffixes in ({".safetensors"}, {".bin", ".gguf", ".pt", ".pth"}):
        if files := sorted(file for file in place.iterdir() if file.suffix in suffixes):
            return files
    raise RepriseError(f"there are no weights in {place}")


def stamp_of(file: Path) -> tuple[int, ...]:
    """Any write or replacement changes it."""
    status = file.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def last_change_ns(place: Path, files: Sequence[Path]) -> int:
    """When `place`, one of its `files` or a link on the way to them last changed, in Unix time."""
    changes = [file.stat().st_ctime_ns for file in (place, *files)]
    pending = [place.absolute(), *(file.absolute() for file in files)]
    links: set[Path] = set()
    while pending:
        path = pending.pop()
        for link in {step for step in (path, *path.parents) if step.is_symlink()} - links:
            links.add(link)
            pending.append(link.parent / link.readlink())
    return max(changes + [link.lstat().st_ctime_ns for link in links])


def digest_if_unchanged(place: Path, started_ns: float, memo_folder: Path | None = None) -> str | None:
    """The digest of the weights that a process has loaded since it started, or None if they may be others.

    A snapshot in the hub's cache is named after its commit, so it may have been downloaded meanwhile.
    """
    files = weight_files(place)
    digest = digest_of(files, memo_folder)
    is_snapshot = place.parent.name == "snapshots" and not place.is_symlink()
    return digest if is_snapshot or last_change_ns(place, files) < started_ns else None


def hash_file(file: Path) -> str:
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        while chunk := stream.read(CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()


def file_digest(file: Path, memo_folder: Path | None) -> str:
    file = file.resolve()
    if file.parent.name == "blobs" and SHA256.fullmatch(file.name):  # The hub's cache has hashed it.
        return file.name
    if memo_folder is None:
        return hash_file(file)
    memo = memo_folder / hashlib.sha256(repr((file, stamp_of(file))).encode()).hexdigest()
    with suppress(OSError):
        memo_folder.mkdir(parents=True, exist_ok=True)
        with memo.open("a+", errors="replace") as stream:
            fcntl.flock(stream, fcntl.LOCK_EX)  # So that one rank reads the file for all.
            stream.seek(0)
            if not SHA256.fullmatch(digest := stream.read()):
                digest = hash_file(file)
                stream.truncate(0)
                stream.write(digest)
            return digest
    return hash_file(file)


def digest_of(files: Sequence[Path], memo_folder: Path | None = None) -> str:
    """A file is read once for as long as it is unchanged, if there is a folder to remember that in."""
    with ThreadPoolExecutor(HASHING_THREADS) as pool:
        digests = pool.map(lambda file: file_digest(file, memo_folder), files)
        return hashlib.sha256(" ".join(digests).encode()).hexdigest()
