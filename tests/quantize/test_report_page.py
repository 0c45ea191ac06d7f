"""The HTML report, as a browser lays it out."""

import html
import json
import re
import subprocess

import numpy as np
import pytest
from harness.command import lathe
from harness.quantized import normal

MARKUP = "</title><img src=x><script>document.body.remove()</script>&amp;" + "long" * 40
LAYERS = 30

# The page allows no script, so one around it does the measuring.
PROBE = """<body><script>
const measure = (frame) => {
  const page = frame.contentDocument, all = (query) => [...page.querySelectorAll(query)];
  const folded = all(".layers tr[id]").filter((row) => !row.checkVisibility()).length;
  page.querySelector("details").open = true;
  return {
    folded,
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    foreign: all("img, script, link, iframe").length,
    outputs: all("#outputs bdi").map((name) => name.textContent),
    columns: all("svg a").map((link) => !!page.querySelector(link.getAttribute("href"))),
    rows: all(".layers tr[id]").map((row) => ({
      name: row.querySelector("bdi").textContent,
      error: parseFloat(row.cells[1].textContent),
      bar: row.querySelector(".error").getBoundingClientRect().width,
    })),
  };
};
onload = () => {
  document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(measure));
};
</script><iframe src="r.html" width="1200"></iframe><iframe src="r.html" width="340"></iframe>"""


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    """What a wide and a narrow window show of a chain of layers."""
    folder, vector = tmp_path_factory.mktemp("page"), "tensor<32xf32>"
    chain = "".join(
        f'%x{i + 1} = lathe.unary "tanh" %x{i} : ({vector}) -> {vector} loc("{i}{MARKUP}")\n'
        for i in range(LAYERS)
    )
    (folder / "m.mlir").write_text(f"""
func.func @serving_default(%x0: {vector} {{lathe.name = "x"}})
    -> ({vector} {{lathe.name = "{MARKUP}"}}) {{
  {chain} return %x{LAYERS} : {vector}
}}""")
    np.savez(folder / "s.npz", x=normal(4, 32))
    flags = "--quantize", "int8", "--calibration", folder / "s.npz", "--report", folder / "r.html"
    lathe("convert", folder / "m.mlir", "-o", folder / "<img>.tflite", *flags)
    (folder / "probe.html").write_text(PROBE)
    # Chromium's sandbox does not start as root, which is how CI runs.
    browser = "chromium-headless-shell", "--no-sandbox", "--allow-file-access-from-files"
    words = *browser, f"--user-data-dir={folder}/profile", "--dump-dom", folder / "probe.html"
    dom = subprocess.run(words, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))


def test_names_stay_text(views):
    for view in views:
        assert view["foreign"] == 0 and view["outputs"] == [MARKUP]
        assert {row["name"] for row in view["rows"]} == {f"{i}{MARKUP}" for i in range(LAYERS)}


def test_bars_are_to_scale_with_the_worst_first(views):
    for view in views:
        errors, bars = (np.array([row[key] for row in view["rows"]]) for key in ("error", "bar"))
        assert list(errors) == sorted(errors, reverse=True) and bars[0] > 40
        np.testing.assert_allclose(bars / bars[0], errors / errors[0], atol=0.03)


def test_long_names_and_lists_fit_the_window(views):
    for view in views:
        assert not view["overflows"] and 0 < view["folded"] < LAYERS


def test_each_column_of_the_chart_leads_to_its_row(views):
    assert views[0]["columns"] == [True] * LAYERS
