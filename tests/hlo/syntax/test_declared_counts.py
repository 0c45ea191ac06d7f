"""Binary files whose few bytes declare, or refer again and again to, far more."""

import os

import pytest
from harness.command import within_bounds


def number(value):
    """MLIR's varint, in its longest form."""
    return b"\0" + value.to_bytes(8, "little")


def numbers(*values):
    return b"".join(map(number, values))


def bytecode(attributes, body):
    """A module that has the attribute 0 for its location. Each attribute is (dialect, bytes)."""
    strings = [b"builtin\0", b"sdy\0", b"module\0", b"x" * 100_000 + b"\0"]
    sizes = b"".join(numbers(dialect, 1, 2 * len(data) + 1) for dialect, data in attributes)
    sections = {
        0: numbers(len(strings), *map(len, reversed(strings))) + b"".join(strings),
        1: numbers(2, 0, 2, 1, 0, 1, 5),
        2: b"".join(data for _, data in attributes),
        3: numbers(len(attributes), 0) + sizes,
        4: numbers(2, 0) + b"\x10" + number(0) + body,
    }
    parts = (bytes([code]) + number(len(data)) + data for code, data in sections.items())
    return b"ML\xefR" + number(6) + b"StableHLO_v1.0.0\0" + b"".join(parts)


BUILTIN, SHARDY = 0, 1
NOWHERE = (BUILTIN, number(15))


def call_sites(count):
    return [(BUILTIN, numbers(10, n + 1, n + 1)) for n in range(count)] + [NOWHERE]


def field(code, *parts):
    """A protobuf field: bytes, or one integer."""

    def varint(value):
        return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + varint(value >> 7)

    if isinstance(parts[0], int):
        return varint(8 * code) + varint(parts[0])
    return varint(8 * code + 2) + varint(sum(map(len, parts))) + b"".join(parts)


def proto(*instructions):
    """Each is its opcode, its shape and its other fields. Their ids count from 0."""
    rows = [
        field(2, field(1, b"i"), field(2, opcode), field(3, shape), field(35, n), rest)
        for n, (opcode, shape, rest) in enumerate(instructions)
    ]
    return field(1, b"m") + field(3, field(1, b"c"), *rows)


SCALAR = field(2, 11)
WIDE_TUPLE = field(2, 13) + field(4, SCALAR) * 10_000

HOSTILE = {
    "values": (bytecode([NOWHERE], numbers(2, 1, 1 << 40)), "more values or bodies"),
    "regions": (bytecode([NOWHERE], number(1 << 40)), "more values or bodies"),
    "cycle": (bytecode([(BUILTIN, numbers(10, 0, 0))], b""), "contains itself"),
    "doubling": (bytecode(call_sites(100), b""), "too complex"),
    "chain": (bytecode(call_sites(5000), b""), "too complex"),
    "shardings": (
        bytecode(
            [(BUILTIN, numbers(0, 500, *range(2, 502))), (BUILTIN, numbers(2, 3))]
            + [(SHARDY, numbers(0, 1, 1))] * 500,
            b"",
        ),
        "too complex",
    ),
    "tuple spelled out often": (
        proto((b"parameter", WIDE_TUPLE, b""), *[(b"opt-barrier", SCALAR, field(36, 0))] * 5000),
        "too many operations",
    ),
    "op without an instruction": (proto((b"dynamic-conv", SCALAR, b"")), "no instruction of HLO"),
}


@pytest.mark.parametrize("case", HOSTILE)
def test_hostile_file_is_refused(tmp_path, case):
    content, words = HOSTILE[case]
    (tmp_path / "model").write_bytes(content)
    done = within_bounds("opt", os.devnull, f"--hlo-decode=path={tmp_path}/model", seconds=5)
    assert done.returncode == 1
    assert words in done.stderr
