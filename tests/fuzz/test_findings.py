"""Each input that once crashed, hung or tripped a sanitizer gets its error, quickly."""

import subprocess
import tomllib
from pathlib import Path

import pytest
from harness import lathe_text
from harness.command import BINARY, IS_SANITIZED, within_bounds

FINDINGS = Path(__file__).parent / "findings"
EXPECTED = tomllib.loads((FINDINGS / "expected.toml").read_text())
SAVED_MODEL = [
    "saved_model.pb",
    "variables/variables.index",
    "variables/variables.data-00000-of-00001",
]
FILES = {
    "savedmodel": SAVED_MODEL,
    "checkpoint": SAVED_MODEL,
    "ncnn": ["model.param", "model.bin"],
    "lathe-text": ["model.mlir", "model.weights.npz"],
}


def command_for(finding, folder):
    """The words that give lathe an input as its target in tools/fuzz/Subjects.cpp does."""
    target = finding.parent.name
    parts = [*finding.read_bytes().split(b"\n--next part--\n"), b"", b""]
    paths = [folder / name for name in FILES.get(target, ["model"])]
    for path, part in zip(paths, parts, strict=False):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(part)
    model, out = folder if FILES.get(target) is SAVED_MODEL else paths[0], folder / "out"
    second, third = (part.decode(errors="surrogateescape") for part in parts[1:3])
    if target == "npz":
        return ["run", lathe_text.save(folder), "--inputs", model, "-o", out]
    if target == "layouts":
        shards = [f"--shard={line}" for line in third.split("\n") if line]
        return ["inspect", model, f"--mesh={second}", *shards]
    return ["convert", model, "-o", out, "--to", second if target == "convert" else "mlir"]


@pytest.mark.parametrize("name", EXPECTED)
def test_finding_gets_its_error(tmp_path, name):
    done = within_bounds(*command_for(FINDINGS / name, tmp_path))
    assert (done.returncode != 0) == bool(EXPECTED[name]), done.stderr
    assert EXPECTED[name] in done.stderr


@pytest.mark.skipif(not IS_SANITIZED, reason="only `make sanitize` builds the fuzzer")
@pytest.mark.parametrize("target", sorted({name.split("/")[0] for name in EXPECTED}))
def test_fuzzer_finds_them_no_more(target):
    inputs = sorted((FINDINGS / target).iterdir())
    command = [BINARY.with_name("lathe-fuzz"), f"--target={target}", *inputs]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr


def test_every_finding_has_an_expected_result():
    assert {str(path.relative_to(FINDINGS)) for path in FINDINGS.glob("*/*")} == set(EXPECTED)
