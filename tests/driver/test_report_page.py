"""The HTML report: its figures, and what a browser makes of them."""

import json
import time
from collections import Counter

import numpy as np
import onnx
import pytest
from harness import lathe_text, litert, onnx_models
from harness.browser import browser, page_data
from harness.command import lathe, refused
from harness.lite_files import one_op
from harness.values import floats

MARKUP = "</script></title><!--<img src=x onerror=alert(1)>&amp;'`${x}\u202e" + "long" * 40
IMAGE, FILTER, MATRIX = floats(1, 3, 16, 16), floats(8, 3, 3, 3), floats(8, 20, seed=1)


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with browser(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


def network(g, x):
    features = g.Relu(g.Conv(x, FILTER, pads=[1] * 4))
    return g.MatMul(g.ReduceMean(features, [2, 3], keepdims=0), MATRIX)


def save(folder, function=network, x=IMAGE):
    onnx.save(onnx_models.build(function, x), folder / "model.onnx")
    np.save(folder / "samples.npy", floats(4, *x.shape))
    return folder / "model.onnx"


def int8(folder):
    return "--quantize", "int8", "--calibration", folder / "samples.npy"


def convert(source, name, *flags):
    """The data of the first signature, over those of the whole page."""
    page = source.with_name("r.html")
    lathe("convert", source, "-o", source.with_name(name), "--report", page, *flags)
    return page_data(page) | page_data(page)["signatures"][0]


def chain(folder, names, functions=("tanh", "abs", "sin")):
    vector = "tensor<1x32xf32>"
    lines = "".join(
        f'%x{i + 1} = lathe.unary "{functions[i % len(functions)]}" %x{i} : ({vector}) -> {vector} '
        f'loc("{name}")\n'
        for i, name in enumerate(names)
    )
    np.save(folder / "samples.npy", floats(4, 1, 32))
    return lathe_text.save(
        folder,
        f"""func.func @serving_default(%x0: {vector} {{lathe.name = "x"}})
              -> ({vector} {{lathe.name = "{names[0]}!"}}) {{
            {lines} return %x{len(names)} : {vector} }}""",
    )


@pytest.mark.parametrize("name", ["m.tflite", "m.onnx", "m.param", "m.mlir", "m.hlo.pb"])
def test_each_target_has_both_graphs_and_its_layers_figures(tmp_path, tab, name):
    data = convert(save(tmp_path), name)
    assert dict(data["before"]["counts"]) == dict.fromkeys(
        ["Conv", "Relu", "ReduceMean", "MatMul", "Identity"], 1
    )
    layers = data["layers"]
    assert sum(layer.get("work", 0) for layer in layers) == 2 * (FILTER.size * 256 + MATRIX.size)
    assert 0 <= sum(layer["weights"] for layer in layers) - FILTER.nbytes - MATRIX.nbytes < 200
    assert max(layers, key=lambda layer: layer.get("work", 0))["time"] > 0
    errors = [layer["error"] for layer in layers if "error" in layer]
    assert len(errors) >= 3 and max(errors) < 1e-5 and data["outputs"][0]["error"] < 1e-5
    tab.open(tmp_path / "r.html")
    assert "Conv" in tab.texts("#before .kind") and len(tab.texts("#after .node")) > 4
    assert tab.texts("#memory figcaption b") == ["In use"]


def test_the_page_goes_beside_the_json_report_and_changes_no_file(tmp_path):
    source, report = save(tmp_path), tmp_path / "r.json"
    lathe("convert", source, "-o", tmp_path / "plain.tflite", "--report", tmp_path / "plain.json")
    data = convert(source, "m.tflite", "--report", report)
    assert report.read_text() == (tmp_path / "plain.json").read_text()
    assert (tmp_path / "m.tflite").read_bytes() == (tmp_path / "plain.tflite").read_bytes()
    assert dict(data["after"]["counts"]) == Counter(litert.operators(tmp_path / "m.tflite"))
    peak = max(step["bytes"] for step in data["memory"]["steps"])
    assert peak == json.loads(report.read_text())["activation_bytes"]
    twice = "--report", report, "--report", tmp_path / "s.json"
    assert "at most one" in refused("convert", source, "-o", tmp_path / "m.onnx", *twice, status=2)


def test_a_layers_error_is_the_one_that_litert_shows(tmp_path):
    x = floats(40, 64)
    source = save(tmp_path, lambda g, a: g.Tanh(g.MatMul(a, floats(64, 50) / 8)), x)
    np.save(tmp_path / "x.npy", x)
    flags = "--quantize", "weights4", "--verify", "--inputs", tmp_path / "x.npy"
    data, want = convert(source, "m.tflite", *flags), np.tanh(x @ floats(64, 50) / 8)
    got = litert.load(tmp_path / "m.tflite", xnnpack=False)({"a": x})["y0"]
    error = np.linalg.norm(got - want) / np.linalg.norm(want)
    assert data["outputs"][0]["error"] == pytest.approx(error, rel=0.02)
    assert data["layers"][-1]["error"] == pytest.approx(error, rel=0.1)


def test_channels_that_the_quantizer_has_rescaled_are_no_error(tmp_path):
    gains = np.logspace(-1, 1, 8, dtype="float32")[:, None, None]

    def uneven(g, x):
        return g.Conv(g.Relu(g.Conv(x, FILTER * gains[..., None])), floats(4, 8, 1, 1) / gains)

    data = convert(save(tmp_path, uneven), "m.tflite", *int8(tmp_path))
    errors = [layer["error"] for layer in data["layers"] if layer["kind"] == "CONV_2D"]
    assert len(errors) == 2 and min(errors) > 1e-3 and max(errors) < 0.05


def test_the_arena_is_the_plan_in_the_file(tmp_path, tab):
    data = convert(save(tmp_path), "m.tflite", *int8(tmp_path), "--device", "micro", "--io", "int8")
    file = litert.tables(tmp_path / "m.tflite")
    (plan,) = (entry for entry in file.metadata if entry.name == b"OfflineMemoryAllocation")
    offsets = file.buffers[plan.buffer].data.view(np.int32)[3:]
    planned = [
        (x.name.decode(), at) for x, at in zip(file.subgraphs[0].tensors, offsets, strict=True)
    ]
    blocks = data["memory"]["blocks"]
    assert sorted((name, at) for name, _, _, at, _ in blocks) == sorted(
        pair for pair in planned if pair[1] >= 0
    )
    for now, step in enumerate(data["memory"]["steps"]):
        taken = [
            range(at, at + size) for _, first, last, at, size in blocks if first <= now <= last
        ]
        assert step["bytes"] == len(set().union(*taken)) < data["arena"]
    tab.open(tmp_path / "r.html")
    assert tab.texts("#memory figcaption b") == ["In use", "Places in the arena"]


def test_what_falls_off_a_device_comes_with_its_reason(tmp_path, tab):
    convert(save(tmp_path, lambda g, a: g.CumSum(g.Tanh(a), 1), floats(2, 5)), "m.tflite")
    tab.open(tmp_path / "r.html")
    assert tab.texts("#delegate td")[1:] == ["CUMSUM", "it has no such operator"]
    words = "convert", tmp_path / "m.tflite", "--device", "ethos-u", "-o", tmp_path / "e.tflite"
    (verdict,) = tab.texts("#ethos-u .verdict")
    assert verdict.removeprefix("Would be refused: ").split("\n")[0] in refused(*words)
    assert tab.texts("#micro .verdict")[0].startswith("Would convert, for an arena of")


def test_an_op_has_one_name_in_all_sections(tmp_path):
    data = convert(chain(tmp_path, ["same"] * 3, ["sign", "tanh"]), "m.tflite")
    names = [layer["name"] for layer in data["layers"]]
    assert len(set(names)) >= 3 and [step["name"] for step in data["memory"]["steps"]] == names
    outside = {(op["kind"], op["name"]) for op in data["outside"]}
    assert outside and outside < {(layer["kind"], layer["name"]) for layer in data["layers"]}


def test_a_mesh_has_no_times_and_a_stream_no_errors(tmp_path):
    data = convert(save(tmp_path, x=floats(2, 3, 4, 4)), "m.mlir", "--mesh", "x=2")
    assert "mesh" in data["whyNoTime"] and not any("time" in layer for layer in data["layers"])
    causal = save(tmp_path, lambda g, a: g.Conv(a, floats(4, 3, 3), pads=[2, 0]), floats(1, 3, 16))
    data = convert(causal, "m.tflite", "--stream", "a:2")
    assert "streamed" in data["whyNoError"] and not any("error" in x for x in data["layers"])
    assert sum(layer.get("work", 0) for layer in data["layers"]) == 2 * 4 * 3 * 3


def test_a_model_that_cannot_be_run_has_no_time_and_says_why(tmp_path, tab):
    data = convert(one_op("Mystery", floats(2)).save(tmp_path), "m.tflite", "--allow-custom-ops")
    assert data["layers"] == [{"name": data["layers"][0]["name"], "kind": "Mystery", "weights": 0}]
    tab.open(tmp_path / "r.html")
    assert "Mystery" in tab.texts("#layers .remark")[0]
    assert not [term for term in tab.texts("dt") if "Time" in term or "Error" in term]


def test_state_that_became_ports_is_fed_its_initial_value(tmp_path):
    flags = "--state", "h=gap", "--input", "h=2x3", "--input", "x=2x3"
    assert convert(lathe_text.save(tmp_path), "m.onnx", *flags)["outputs"][0]["error"] < 1e-6


def test_each_signature_has_its_own_view(tmp_path, tab):
    models = f"first={save(tmp_path)}", f"second={chain(tmp_path, ['only'])}"
    lathe("convert", *models, "-o", tmp_path / "m.tflite", "--report", tmp_path / "r.html")
    tab.open(tmp_path / "r.html")
    tab.do("""const [list] = all("header select");
              list.selectedIndex = 1; list.dispatchEvent(new Event("change"))""")
    assert tab.texts("#layer-table td.kind") == ["TANH"] and "tanh" in tab.texts("#before .kind")


def test_a_refused_conversion_leaves_no_page(tmp_path):
    words = "convert", save(tmp_path), "-o", tmp_path / "m.tflite", "--device", "ethos-u"
    refused(*words, "--report", tmp_path / "r.html")
    assert not (tmp_path / "r.html").exists()


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    names = [f"{i}{MARKUP}" for i in range(28)] + ["__proto__", r"\FF\1B\22\5C"]
    convert(chain(folder, names, ["tanh"]), "<img>.tflite", *int8(folder))
    return folder / "r.html"


@pytest.mark.parametrize("width", [1200, 340])
def test_names_stay_text_and_fit_the_window(tab, hostile, width):
    tab.open(hostile, width)
    tab.do('all(".more").forEach((button) => button.click()); all(".pickable")[1].click()')
    assert tab.value('[all("img").length, all("script").length]') == [0, 2]
    assert tab.texts("h1") == ["<img>.tflite"]
    for table in "#layer-table", "#cost-table":
        names = tab.texts(f"{table} td.name bdi")
        assert f"7{MARKUP[:55]}" in "".join(names) and "__proto__" in names
    assert MARKUP[:55] in tab.texts("#details")[0]
    assert tab.value("document.documentElement.scrollWidth") <= width


def test_bars_are_to_scale_with_the_worst_first(tab, hostile):
    tab.open(hostile)
    costs = sorted(layer["error"] for layer in page_data(hostile)["quantization"]["layers"])[::-1]
    bars = np.array(tab.value('all("#cost-table .error .bar").map((bar) => bar.offsetWidth)'))
    assert 0 < len(bars) < len(costs) and bars[0] > 40
    np.testing.assert_allclose(bars / bars[0], np.array(costs[: len(bars)]) / costs[0], atol=0.03)


def test_5000_ops_open_quickly_and_any_one_can_be_found(tmp_path, tab):
    source = chain(tmp_path, [f"op{i}." for i in range(5000)])
    assert len(convert(source, "m.onnx")["layers"]) >= 5000
    start = time.monotonic()
    tab.open(tmp_path / "r.html")
    assert time.monotonic() - start < 10 and tab.value('all("*").length') < 2000
    tab.do("""const [search] = all("#layer-table input");
              search.value = "op4321."; search.dispatchEvent(new Event("input"));
              all("#layer-table .pickable")[0].click()""")
    assert tab.texts("#before .picked text") == ["abs", "op4321."]
    assert tab.texts("#after .picked title")[0].startswith("Abs op4321.")
