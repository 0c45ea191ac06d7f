import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from harness import lathe_text, litert
from harness.command import BINARY, ROOT
from harness.compare import assert_close
from harness.values import floats

pytestmark = pytest.mark.release


def run(*words):
    subprocess.run(words, check=True, env={**os.environ, "CXX": "g++"})


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BINARY.parents[1], "--prefix", folder)
    return folder


def built(source, prefix, build):
    run("cmake", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)
    return build / "to-tflite"


HEADERS = sorted(path.name for path in (ROOT / "include/lathe").iterdir())


def test_only_the_public_headers_are_installed_and_each_compiles_alone(prefix):
    installed = sorted((prefix / "include").rglob("*.*"))
    assert installed == [prefix / "include/lathe" / name for name in HEADERS]
    for header in installed:
        # Debian keeps LLVM's headers off the default path, but another system may not.
        for name in re.findall(r"#include [<\"](.*)[>\"]", header.read_text()):
            assert re.fullmatch(r"\w+|lathe/\w+\.h", name)
        flags = "-std=c++20", "-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-xc++"
        command = ["g++", *flags, "-I", prefix / "include", "-"]
        subprocess.run(command, input=f"#include <lathe/{header.name}>", text=True, check=True)


def test_package_needs_no_llvm_and_shows_only_its_functions(prefix):
    package = "".join(path.read_text() for path in prefix.glob("lib*/cmake/Tensorlathe/*"))
    assert "Tensorlathe::lathe" in package and not re.search("LLVM|MLIR|LINK_LIBRARIES", package)
    [library] = prefix.glob("lib*/libtensorlathe.so")
    assert not re.search("LLVM|MLIR", subprocess.check_output(["ldd", library], text=True))
    listing = subprocess.check_output(["nm", "-DC", "--defined-only", library], text=True)
    names = {re.match(r"\w+ \w ([\w:]+)", line)[1] for line in listing.splitlines()}
    assert names == {
        f"lathe::{name}" for name in ("compare", "convert", "inspect", "run", "toText", "toJson")
    }


def test_library_verifies_ncnn_weights_that_lie_elsewhere(tmp_path, prefix):
    source = shutil.copytree(ROOT / "examples/library", tmp_path / "source")
    (source / "ToTflite.cpp").write_text("""
        #include <lathe/Lathe.h>
        int main(int, char **argv) {
          lathe::ConvertOptions options;
          options.model = argv[1], options.output = argv[2], options.ncnnWeights = argv[3];
          options.verify.emplace();
          return lathe::toText(lathe::convert(options)).find("matches gap") == std::string::npos;
        }""")
    model = lathe_text.save(tmp_path, lathe_text.DIFFERENCE.replace("?", "2"))
    run(built(source, prefix, tmp_path / "build"), model, tmp_path / "m.param", tmp_path / "other")
    assert (tmp_path / "other").exists() and not (tmp_path / "m.bin").exists()


def test_example_links_the_installed_library(tmp_path, prefix):
    run(prefix / "bin/lathe", "--version")
    program = built(ROOT / "examples/library", prefix, tmp_path / "build")
    run(program, lathe_text.save(tmp_path), tmp_path / "m.tflite")
    x = floats(2, 3)
    assert_close(litert.load(tmp_path / "m.tflite")({"x": x, "h": x})["gap"], np.sin(x) - x)
    # The types of the errors cross the library's edge.
    wide = lathe_text.save(tmp_path, lathe_text.DIFFERENCE.replace("f32", "f64"))
    done = subprocess.run([program, wide, tmp_path / "m.tflite"], capture_output=True, text=True)
    assert done.returncode == 1 and "in the way: sin" in done.stderr


@pytest.mark.parametrize("lack", ["/usr/lib/llvm-22/include", "/usr/bin;/bin"])
def test_source_build_without_mlir_or_clang_says_what_to_install(tmp_path, lack):
    make = f"-DCMAKE_MAKE_PROGRAM={shutil.which('make')}"
    command = ["cmake", "-S", ROOT, "-B", tmp_path, make, f"-DCMAKE_IGNORE_PATH={lack}"]
    done = subprocess.run(command, capture_output=True, text=True, env={"PATH": "/usr/bin"})
    assert done.returncode != 0
    assert "MLIR 22" in done.stderr
    assert "scripts/install-packages" in done.stderr
