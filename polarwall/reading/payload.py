"""Measures stored data without holding it, where a library would take a wrong size or checksum on trust."""

import zlib
from pathlib import Path
from typing import IO

from polarwall.core.errors import InputError
from polarwall.reading.damage import damaged
from polarwall.reading.text_headers import text_header

CHUNK_BYTES = 2**16
RAW_DEFLATE, ZLIB_OR_GZIP = -zlib.MAX_WBITS, zlib.MAX_WBITS + 32
SKIPS = {"headersize", "byteskip", "lineskip"}


def inflated_bytes(stream: IO[bytes], window: int, most: int) -> int:
    """The size of the rest of the stream when inflated, counted no further than just past `most`."""
    inflater, size = zlib.decompressobj(window), 0
    while size <= most and not inflater.eof:
        chunk = stream.read(CHUNK_BYTES)
        if not chunk:
            raise EOFError
        size += len(inflater.decompress(chunk))
    return size


def data_file(path: Path) -> Path:
    """The file that holds the voxels of an NRRD or MetaImage header, which may be itself."""
    fields, _ = text_header(path)
    name = fields.get("datafile") or fields.get("elementdatafile", "LOCAL")
    return path if name == "LOCAL" else path.parent / name


def check_payload(path: Path, expected_bytes: int) -> None:
    """ITK reads damaged compressed voxels, or too many raw ones, without complaint. Rarer layouts are left to it."""
    fields, offset = text_header(path)
    data = data_file(path)
    offset = offset if data == path else 0
    compressed = fields.get("encoding") in ("gz", "gzip") or fields.get("compresseddata", "").lower() == "true"
    raw = fields.get("encoding", "raw") == "raw" and fields.get("binarydata", "true").lower() == "true"
    if SKIPS & set(fields) or not data.is_file() or not (compressed or raw):
        return
    with data.open("rb") as stream:
        stream.seek(offset)
        size = inflated_bytes(stream, ZLIB_OR_GZIP, expected_bytes) if compressed else data.stat().st_size - offset
    if size != expected_bytes:
        raise InputError(damaged(data))
