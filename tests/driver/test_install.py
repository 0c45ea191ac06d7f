import os
import subprocess

import numpy as np
from harness import lathe_text, litert
from harness.command import ROOT
from harness.compare import assert_close
from harness.values import floats


def test_example_links_the_installed_library(tmp_path):
    def run(*words):
        environment = {**os.environ, "CXX": "clang++-22", "LDFLAGS": "-fuse-ld=lld"}
        subprocess.run(words, check=True, env=environment)

    prefix, build = tmp_path / "prefix", tmp_path / "build"
    run("cmake", "--install", ROOT / "build", "--prefix", prefix)
    run(prefix / "bin/lathe", "--version")
    run("cmake", "-S", ROOT / "examples/library", "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)
    run(build / "to-tflite", lathe_text.save(tmp_path), tmp_path / "m.tflite")
    x = floats(2, 3)
    assert_close(litert.load(tmp_path / "m.tflite")({"x": x, "h": x})["gap"], np.sin(x) - x)
