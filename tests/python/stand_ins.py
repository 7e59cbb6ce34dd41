"""Small made-up files, under the names that the manual gives to the reader's own and to public data sets."""

import gzip
import struct
import zlib

import numpy as np


def png(pixels):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = struct.pack(">IIB4x", *pixels.shape[::-1], 8)
    rows = zlib.compress(np.pad(pixels, ((0, 0), (1, 0))).tobytes())
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def idx(values):
    return gzip.compress(struct.pack(f">2xBB{values.ndim}I", 8, values.ndim, *values.shape) + values.tobytes())


def table(rows, separator=","):
    return "".join(separator.join(f"{value:g}" for value in row) + "\n" for row in rows).encode()


def workload(random, jobs=600):
    """Some users' jobs fail more often than others'."""
    fields = np.ones((jobs, 18))
    fields[:, 0] = fields[:, 1] = np.arange(jobs) + 1
    fields[:, 11] = random.integers(1, 9, jobs)
    fields[:, 10] = random.random(jobs) > fields[:, 11] / 10
    return table(fields, " ")


def stand_ins():
    random = np.random.default_rng(1)
    labels = np.arange(120, dtype=np.uint8) % 10
    images = random.integers(256, size=(10, 28, 28), dtype=np.uint8)[labels]
    patterns, log = random.integers(2, size=(3, 36)), workload(random)
    return {
        **{f"mnist/{part}-images-idx3-ubyte.gz": idx(images) for part in ("train", "t10k")},
        **{f"mnist/{part}-labels-idx1-ubyte.gz": idx(labels) for part in ("train", "t10k")},
        **{f"{name}.png": png(image) for name, image in zip(["seven", "noisy", "clean", "photo"], images)},
        "patterns.csv": table(patterns),
        "probes.csv": table(patterns ^ (random.random(patterns.shape) < 0.1)),
        "colours.csv": table(random.random((200, 3))),
        "xor.data": b"4 2 1\n0 0\n0\n0 1\n1\n1 0\n1\n1 1\n0\n",
        "LANL-CM5-1994-4.1-cln.swf.gz": gzip.compress(log),
        "log.swf": log,
        "later.swf": workload(random),
    }
