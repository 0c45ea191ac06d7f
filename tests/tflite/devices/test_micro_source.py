"""-o model.cc"""

import subprocess

import flatbuffers
import tensorflow as tf
from harness import litert
from harness.command import lathe, refused
from harness.device_models import Model
from harness.quantized import normal, weights

NAME = '*/ "; \\\n#error ??/ é'
MAIN = r"""
#include "9 lives.h"
#include <stdint.h>
#include <stdio.h>

struct Resolver {
  int AddFullyConnected() { return ++count, 0; }
  int AddSoftmax() { return ++count, 0; }
  unsigned count = 0;
};

int main() {
  using namespace m9_lives_model;
  Resolver resolver;
  if (!AddOperators(resolver) || resolver.count != kOperatorCount || (uintptr_t)kData % 16 != 0)
    return 1;
  fwrite(kData, 1, kSize, stdout);
  fprintf(stderr, "%zu|%d|%s", kArenaSize, kInputs[0].zero_point, kOutputs[0].name);
}
"""


def test_the_source_compiles_and_holds_the_file(tmp_path):
    model = Model(
        tmp_path, lambda x: tf.nn.softmax(x @ weights(8, 4)), normal(1, 8), quantize="int8"
    )
    model.convert()
    # A TFLite file can give a port any name.
    tables = litert.tables(model.file)
    tables.signatureDefs[0].outputs[0].name = NAME.encode()
    source = tmp_path / "source.tflite"
    builder = flatbuffers.Builder()
    builder.Finish(tables.Pack(builder), b"TFL3")
    source.write_bytes(builder.Output())

    words = ["convert", source, "--device", "micro", "--verify", "-o"]
    lathe(*words, tmp_path / "again.tflite")
    summary = lathe(*words, tmp_path / "9 lives.cc")
    (tmp_path / "main.cc").write_text(MAIN)
    flags = ["-std=c++11", "-Wall", "-Wextra", "-Werror", "-pedantic"]
    subprocess.run(["g++", *flags, "main.cc", "9 lives.cc", "-o", "main"], cwd=tmp_path, check=True)
    done = subprocess.run(tmp_path / "main", capture_output=True, check=True)
    assert done.stdout == (tmp_path / "again.tflite").read_bytes()
    arena, zero_point, output = done.stderr.decode().split("|")
    assert f"arena of {arena} bytes" in summary
    assert (int(zero_point), output) == (model.report["inputs"][0]["zero_point"], NAME)
    assert not list(tmp_path.glob("*.cc.*")) + list(tmp_path.glob(".lathe*"))


def test_a_source_is_for_micro_only(tmp_path):
    model = Model(tmp_path, tf.exp, normal(4), device="cpu")
    assert "--device micro" in refused(*model.words, "-o", tmp_path / "m.cc", status=2)
