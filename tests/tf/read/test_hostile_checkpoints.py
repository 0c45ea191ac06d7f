"""SavedModels whose checkpoint or initializer asks for too much, or for others' files."""

import os
import struct

import numpy as np
import pytest
from harness.command import lathe
from harness.tf_text import constant, node, refusal, sizes

FLOAT = "type: DT_FLOAT"
SHARD = "variables/variables.data-00000-of-00001"
VALUE = np.float32([1, 2]).tobytes()


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number * 8) + varint(value)
    return varint(number * 8 + 2) + varint(len(value)) + value


def checksum(data):
    """CRC-32C, masked."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def block(rows):
    """Each row is how much of its key is the last one's, the rest of its key, and its value."""
    data = b"".join(varint(n) + varint(len(k)) + varint(len(v)) + k + v for n, k, v in rows)
    data += bytes(5)
    return data + checksum(data)


def table(rows):
    data = block([(0, b"", field(1, 1)), *rows])
    index = block([(0, b"", varint(0) + varint(len(data) - 5))])
    footer = bytes(2) + varint(len(data)) + varint(len(index) - 5)
    return data + index + footer.ljust(40, b"\0") + bytes.fromhex("57fb808b247547db")


def entry(length, more=b""):
    stored = field(5, 4 * length) + b"\x35" + checksum(VALUE[: 4 * length])
    return field(1, 1) + field(2, field(2, field(1, length))) + stored + more


WHOLE = [(0, b"v", entry(2))]
FIRST_HALF = field(7, field(1, field(2, 1)))


def save(folder, rows=WHOLE, more="", restore="restore"):
    """A model that gives its variable."""
    nodes = [
        node("v", "VariableV2", dtype=FLOAT, shape=f"shape {{ {sizes(2)} }}"),
        constant("key", "DT_STRING", 'string_val: "v"', 1),
        constant("all", "DT_STRING", 'string_val: ""', 1),
        node("saved", "RestoreV2", "all", "key", "all"),
        node("restore", "Assign", "v", "saved"),
        node("y", "Identity", "v", T=FLOAT),
    ]
    (folder / "variables").mkdir(parents=True)
    (folder / "saved_model.pbtxt").write_text(f"""meta_graphs {{
      graph_def {{ {"".join(nodes)} {more} }} saver_def {{ restore_op_name: "{restore}" }}
      signature_def {{ key: "f" value {{ outputs {{ key: "y" value {{ name: "y:0" }} }} }} }} }}""")
    (folder / "variables/variables.index").write_bytes(table(rows))
    (folder / SHARD).write_bytes(VALUE)
    return folder


def doubling_calls(depth):
    def function(level):
        calls = [node(name, f"f{level + 1}", field="node_def") for name in "ab"]
        effects = [f'control_ret {{ value: "{name}" }}' for name in "ab"]
        return f'function {{ signature {{ name: "f{level}" }} {" ".join(calls + effects)} }}'

    return node("start", "f0") + f"library {{ {' '.join(map(function, range(depth)))} }}"


CASES = {
    "shard": ({"rows": [(0, b"v", entry(2, field(3, 1)))]}, "is damaged at 'v'"),
    "shared keys": (
        {"rows": [(0, b"k" * 2000, b""), *[(2000, b"k", b"")] * 500]},
        "its keys are too long",
    ),
    "slices": ({"rows": [(0, b"v", entry(2, field(7, b"") * 10_001))]}, "more than 10000 slices"),
    "overlap": (
        {"rows": [(0, b"\0v\0\1\1\1\x80\x81", entry(1)), (0, b"v", entry(2, FIRST_HALF * 2))]},
        "do not make up the tensor",
    ),
    "doubling calls": ({"more": doubling_calls(60), "restore": "start"}, "more than 10000 times"),
    "deep calls": ({"more": doubling_calls(200), "restore": "start"}, "more than 128 deep"),
    "an update after restoring": (
        {"more": node("add", "AssignAdd", "v", "saved", "^restore"), "restore": "add"},
        "computed as the model is loaded",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_hostile_model_is_refused(tmp_path, case):
    changes, words = CASES[case]
    assert words in refusal(save(tmp_path / "model", **changes))


def move_and_link(file, store):
    store.mkdir(exist_ok=True)
    file.symlink_to(file.rename(store / f"{file.name}.blob"))


@pytest.mark.parametrize("part", [SHARD, "variables/variables.index", "variables"])
def test_a_link_out_of_the_folder_is_refused(tmp_path, part):
    model = save(tmp_path / "model")
    move_and_link(model / part, tmp_path / "model-private")
    assert "leads out of the model's folder" in refusal(model)


def test_a_cache_may_link_all_files_into_one_store(tmp_path):
    model = save(tmp_path / "model")
    for part in (SHARD, "variables/variables.index", "saved_model.pbtxt"):
        move_and_link(model / part, tmp_path / "blobs")
    np.savez(tmp_path / "in.npz")
    lathe("run", model, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
    assert np.load(tmp_path / "out.npz")["y"].tolist() == [1, 2]


def test_a_pipe_is_not_waited_for(tmp_path):
    model = save(tmp_path / "model")
    (model / SHARD).unlink()
    os.mkfifo(model / SHARD)
    assert "not a plain file" in refusal(model)
