"""Writing gzip from pieces that are deflated apart: on all cores, and so that one of them can be replaced.

A file has one member, because some readers stop after the first of several.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from functools import cache

from quadflow.core.parallel import ordered_map

GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"  # Without a time, so the same data gives the same file.
_LEVEL = 5
_PIECE_BYTES = 4 << 20
_POLYNOMIAL = 0xEDB88320  # CRC-32's, with x**0 as the highest bit.


def gzipped(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The same text gives the same bytes, however it is cut into pieces."""
    crc = size = 0
    yield GZIP_HEADER
    for piece, deflated in ordered_map(lambda piece: (piece, deflate(piece)), _evenly_cut(pieces)):
        crc, size = zlib.crc32(piece, crc), size + len(piece)
        yield deflated
    yield gzip_ending(crc, size)


def deflate(piece: bytes | memoryview) -> bytes:
    compressor = zlib.compressobj(_LEVEL, wbits=-zlib.MAX_WBITS)
    return compressor.compress(piece) + compressor.flush(zlib.Z_SYNC_FLUSH)


def inflate(piece: bytes | memoryview) -> bytes:
    return zlib.decompressobj(-zlib.MAX_WBITS).decompress(piece)


def gzip_ending(crc: int, size: int) -> bytes:
    """What follows the last piece, given the CRC-32 and the size of all the text."""
    return zlib.compressobj(wbits=-zlib.MAX_WBITS).flush() + struct.pack("<II", crc, size % 2**32)


def joined_crc(first: int, second: int, second_size: int) -> int:
    """The CRC-32 of two texts in a row, from that of each."""
    for bit in range(second_size.bit_length()):
        if second_size >> bit & 1:
            first = _product(first, _shift(bit))
    return first ^ second


@cache
def _shift(bit: int) -> int:
    """The factor that moves a CRC past 2**bit bytes."""
    return _product(_shift(bit - 1), _shift(bit - 1)) if bit else 1 << 23


def _product(left: int, right: int) -> int:
    product = 0
    for bit in reversed(range(32)):
        if left >> bit & 1:
            product ^= right
        right = right >> 1 ^ (_POLYNOMIAL if right & 1 else 0)
    return product


def _evenly_cut(pieces: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for piece in pieces:
        text = rest + piece
        end = len(text) - len(text) % _PIECE_BYTES
        yield from (text[start : start + _PIECE_BYTES] for start in range(0, end, _PIECE_BYTES))
        rest = text[end:]
    if rest:
        yield rest
