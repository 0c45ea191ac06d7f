"""Follows each page of docs/guide as a reader would, and compares what it prints with the page."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from harness.command import BINARY, ROOT, TORCH_PYTHON

pytestmark = pytest.mark.release

# Installing is tested with the release's files.
GUIDES = sorted({page.stem for page in (ROOT / "docs/guide").glob("*.md")} - {"install"})
CONTINUES = {"microcontroller": "first-conversion", "quantizing": "pytorch-to-phone"}
# What the pages ask a reader to bring, from scikit-image's photographs.
PHOTOS = {
    "photos": "astronaut.png brick.png camera.png coffee.png coins.png grass.png gravel.png "
    "hubble_deep_field.jpg motorcycle_left.png retina.jpg rocket.jpg text.png",
    "held_out": "chelsea.png ihc.png",
}
NUMBER = r"\d+(?:\.\d+)?(?:e[-+]\d+)?"


def steps(name):
    """Each block of commands or of Python, with the output that the page shows after it."""
    text = (ROOT / f"docs/guide/{name}.md").read_text()
    return re.findall(r"^```(sh|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", text, re.M | re.S)


def command_for(language, code):
    """PyTorch and LiteRT-LM have an environment of their own."""
    python = TORCH_PYTHON if re.search("import torch|litertlm", code) else sys.executable
    if language == "python":
        return [python, "-c", code]
    lathe = f"{python} -m tensorlathe" if python == TORCH_PYTHON else BINARY
    return ["bash", "-ec", f'lathe() {{ {lathe} "$@"; }}; python() {{ {python} "$@"; }}\n{code}']


def assert_shows(printed, shown, is_exact):
    """Sizes and errors vary, so only a script's figures count, which are the task's results."""
    lines = iter(printed.splitlines())
    for line in shown.splitlines():
        if line.strip() == "...":
            continue
        start = re.sub(NUMBER, "0", line.removesuffix(" ..."))
        found = next((each for each in lines if re.sub(NUMBER, "0", each).startswith(start)), "")
        assert found, f"the page shows {line!r}, and the output is:\n{printed}"
        if is_exact and re.search(NUMBER, line):
            got, want = (list(map(float, re.findall(NUMBER, each))) for each in (found, line))
            assert got == pytest.approx(want, rel=0.02)


@pytest.fixture(scope="module")
def follow(tmp_path_factory):
    folder, followed = tmp_path_factory.mktemp("guides"), set()
    (folder / "examples").symlink_to(ROOT / "examples")
    photos = next(TORCH_PYTHON.parents[1].glob("lib/*/site-packages/skimage/data"))
    shutil.copy(photos / "chelsea.png", folder / "cat.png")
    for subfolder, names in PHOTOS.items():
        (folder / subfolder).mkdir()
        for name in names.split():
            shutil.copy(photos / name, folder / subfolder)
    # MediaPipe imports these only to draw.
    (folder / "matplotlib").mkdir()
    for name in "cv2.py", "matplotlib/pyplot.py":
        (folder / name).touch()
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python"), "XLA_FLAGS": ""}

    def follow(name):
        if name in followed:
            return
        if name in CONTINUES:
            follow(CONTINUES[name])
        for language, code, shown in steps(name):
            if code.startswith("pip install"):
                continue
            command = command_for(language, code)
            done = subprocess.run(
                command, cwd=folder, env=environment, capture_output=True, text=True
            )
            is_refusal = shown.startswith("error:")
            assert done.returncode == int(is_refusal), f"{code}\n{done.stdout}{done.stderr}"
            assert_shows(done.stderr if is_refusal else done.stdout, shown, language == "python")
        followed.add(name)

    return follow


@pytest.mark.parametrize("name", GUIDES)
def test_guide_prints_what_it_shows(follow, name):
    assert any(shown for _, _, shown in steps(name))
    follow(name)
