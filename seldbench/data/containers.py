"""Whether an audio file is as long as its header says. libsndfile reads the shorter of the two without a word."""

import re
from functools import partial
from typing import BinaryIO, Literal

_CUT = "is cut short: it ends before its header says. Copy or unpack it again."
_LONGER = "goes on past the length in its header, as when a recorder loses power. Mend the header in an audio editor."
# What programs that write to a pipe put in a header in place of its length.
_UNKNOWN_LENGTH = range(0x7FFF0000, 2**32)
_TAGS = (b"ID3", b"TAG", b"APETAGEX")  # which some programs put after the last chunk
_SLACK = 4096  # bytes


def length_fault(file: BinaryIO, log: str) -> str | None:
    """`log` is libsndfile's. It has room for only a few chunks, so those of WAV and AIFF files are followed here."""
    size, _ = file.seek(0, 2), file.seek(0)
    start = file.read(36)
    if start[:4] in (b"RIFF", b"RF64", b"BW64", b"FORM"):
        return _chunk_fault(file, start, size)
    sizes = re.search(r"^\s*(?:riff|data|Data Size)\s*: (\d+) \(should be (\d+)\)", log, re.MULTILINE)
    is_cut = sizes and int(sizes[2]) < int(sizes[1]) and int(sizes[1]) not in _UNKNOWN_LENGTH
    return _CUT if is_cut or "lacks an end-of-stream bit" in log else None


def _chunk_fault(file: BinaryIO, start: bytes, size: int) -> str | None:
    order: Literal["big", "little"] = "big" if start.startswith(b"FORM") else "little"
    place, is_past_audio = 12, False
    while file.seek(place) + 8 <= size and re.fullmatch(b"[ -~]{4}", (head := file.read(8))[:4]):
        length = int.from_bytes(head[4:], order)
        if is_audio := head[:4] in (b"data", b"SSND"):
            if start[12:16] == b"ds64":
                length = int.from_bytes(start[28:36], order)
            elif length in _UNKNOWN_LENGTH and size - place <= length:
                return None
        if place + 8 + length > size:
            if is_audio:
                return _CUT
            break
        place, is_past_audio = place + 8 + length + length % 2, is_past_audio or is_audio
    file.seek(place)
    if not is_past_audio or size - place <= _SLACK or file.read(8).startswith(_TAGS):
        return None
    # Some recorders pad their files with zeros.
    return _LONGER if any(block.strip(b"\0") for block in iter(partial(file.read, 2**20), b"")) else None
