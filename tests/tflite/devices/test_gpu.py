"""--device gpu on the real accelerator, with the forms that it would take and get wrong."""

import numpy as np
import pytest
from ai_edge_litert.options import HardwareAccelerator
from harness import gpu, lite_files, litert, targets
from harness.command import attempt, lathe, refused
from harness.compare import assert_close, assert_outputs
from harness.programs import Program
from harness.values import floats, ints

SPECIAL = np.float32([0, -2, 3, np.inf, -np.inf, np.nan, 0.5, -1])


def convert(p, folder, *flags):
    """The file, and the interpreter's outputs."""
    model = p.save(folder)
    file, _ = targets.convert(model, "tflite", folder, "--device", "gpu", *flags)
    return file, targets.load(model, "run", folder)(p.inputs)


def check(p, folder, *flags, tolerance=2e-4):
    """The file must stay right on a phone that falls back on its CPU."""
    file, want = convert(p, folder, *flags)
    got = gpu.load(file)(p.inputs)
    for name, value in want.items():
        assert_close(got[name], value, tolerance, p.source_of(name))
    if all(np.isfinite(value).all() for value in p.inputs.values()):
        assert_outputs(litert.load(file)(p.inputs), want, tolerance)
    return file


def refusal(p, folder, *flags):
    return refused("convert", p.save(folder), "--device", "gpu", *flags, "-o", folder / "m.tflite")


def window(strides=(1, 1), low=(0, 0), high=(0, 0)):
    return {"strides": strides, "dilations": (1, 1), "low": low, "high": high}


def test_constants_broadcast_at_any_rank_and_on_either_side(tmp_path):
    p = Program()
    for own, other in [((5,), (5,)), ((3, 5), (3, 1)), ((3, 2, 5), (3, 1, 5)), ((5,), (2, 3, 5))]:
        for make in floats, ints:
            x, c = p.input(make(*own)), p.constant(make(*other, seed=1))
            p.output([p.binary("sub", x, c), p.binary("sub", c, x)])
    p.output(p.binary("add", p.input(ints(4)), p.constant(123456789, "int32")))
    p.output(p.binary("mul", p.input(floats()), p.input(floats(3))))
    check(p, tmp_path)


def test_special_values(tmp_path):
    p = Program()
    x, y = p.input(SPECIAL[:, None]), p.input(np.float32([0, 2, 3, -1, 0.5]))
    finite = p.input(np.float32([[0], [-2], [3], [6], [-7.5]]))
    p.output([p.binary(name, finite, y) for name in ("pow", "atan2", "floorMod")])
    p.output([p.binary("max", x, y), p.binary("notEqual", x, y, "bool")])
    p.output([p.unary("isNan", x, "bool"), p.unary("sign", x)])
    p.output(p.binary("pow", p.constant(3, "float32"), y))
    p.output([p.binary("prelu", finite, p.constant(slope, "float32")) for slope in (-1, 0.2, 7)])
    p.output(p.binary("prelu", p.input(floats(4, 3)), p.constant([-1, 0.2, 7], "float32")))
    check(p, tmp_path)


def test_integers(tmp_path):
    p = Program()
    x, y = (p.input(ints(2, 5, low=-(2**31), high=2**31, seed=seed)) for seed in (0, 1))
    p.output([p.binary(name, x, y) for name in ("bitXor", "bitAnd", "mul", "floorMod")])
    p.output([p.cast(x, "int8"), p.cast(x, "uint8")])
    wide = p.binary("add", p.cast(p.input(ints(4, high=3)), "int64"), p.constant(2, "int64"))
    p.output(p.op("gather", p.input(floats(5, 3)), wide, axis=0, batchAxes=0))
    check(p, tmp_path)


def test_spare_lanes_stay_out_of_sums(tmp_path):
    p = Program()
    for width in 1, 6:
        x, y = p.input(floats(2, width)), p.input(floats(2, width, low=1, high=2))
        p.output(p.op("reduce sum", p.unary("log", y), axes=[1], rank=1))
        p.output(p.op("dense", p.binary("div", x, y), p.constant(floats(4, width))))
    check(p, tmp_path)


def test_moves_with_a_batch_and_an_op_behind_them(tmp_path):
    """The accelerator compiles an elementwise op into the kernel before it."""
    p = Program()
    x, zero = p.input(floats(2, 4, 6, 5)), p.constant(0, "float32")
    starts = p.input(np.int32([1, -1, 9, 2]))
    moved = [
        p.op("reverse", x, axes=[1, 3]),
        p.op("pad constant", x, zero, [1, 0, 0, 0], [0, 0, 0, 1]),
        p.op("pad constant", x, p.constant(1e-7, "float32"), [0, 1, 0, 0], [0, 0, 0, 1]),
        p.op("pad symmetric", x, zero, [0, 1, 0, 2], [0, 0, 2, 1]),
        p.op("pad reflect", x, zero, [0, 1, 0, 2], [0, 0, 2, 1]),
        p.op("slice", x, [0, 1, 0, 1], [2, 2, 2, 2], strides=[1, 2, 4, 3]),
        p.op("tile", x, [2, 1, 1, 2]),
        p.op("transpose", x, perm=[3, 0, 2, 1]),
        p.op("update_slice", x, p.input(floats(1, 2, 2, 2)), starts),
        p.op("gather", x, p.input(ints(3, high=4)), axis=1, batchAxes=0),
        p.op("scan sum", x, axis=1, exclusive=True),
        p.op("scan sum", x, axis=2),
        p.op("space_to_depth", x, block=2),
        p.op("depth_to_space", p.input(floats(2, 2, 3, 12)), block=2),
        p.op("resize linear halfpixel", x, [7, 9]),
        p.op("resize nearest halfpixel", x, [7, 9]),
        p.op("softmax", x, axis=3),
    ]
    for y in moved:
        p.output(p.binary("mul", y, p.op("reduce mean", y, axes=[1, 3], keepAxes=True)))
    check(p, tmp_path)


def test_scatters_and_sorts(tmp_path):
    p = Program()
    x, places = p.input(floats(5, 3)), p.input(np.int32([[4], [-1], [0], [4], [7]]))
    for combiner in "sum", "max", "replace":
        p.output(p.op(f"scatter {combiner}", x, p.input(floats(5, 3, seed=1)), places))
    ties = np.round(floats(2, 3000) * 2)
    ties[0, [5, 9]] = np.inf, np.nan
    results = ["float32", "int32"]
    p.output(p.op("top_k", p.input(ties), [3], dtypes=results))
    p.output(p.op("sort", p.input(ties[:, :12]), axis=1, dtypes=results))
    p.output(p.op("arg_reduce min", p.input(ties[1, :9]), axis=0, dtype="int32", rank=0))
    check(p, tmp_path)


def test_windows_and_products(tmp_path):
    p = Program()
    x, pool = p.input(floats(2, 5, 4, 3)), {"extent": (2, 2), **window((2, 2))}
    padded = p.op("pad constant", x, p.constant(0, "float32"), [0, 1, 0, 0], [0, 0, 2, 0])
    p.output(p.op("pool mean", padded, **pool))
    p.output(p.op("pool max", p.input(floats(1, 4, 4, 2) * 1e6), **pool))
    doubles = window((2, 2), high=(1, 1))
    p.output(p.op("conv_transpose", x, p.constant(floats(4, 3, 3, 3)), groups=1, **doubles))
    p.output(p.op("conv", x, p.constant(floats(6, 1, 1, 1)), groups=3, **window((2, 2))))
    p.output(p.op("matmul", x, p.input(floats(5, 3, 2))))
    p.output(p.op("dense", x, p.input(floats(6, 3)), p.constant(floats(6))))
    check(p, tmp_path)


def test_loops_are_unrolled(tmp_path):
    p = Program()
    one, count = p.constant(1, "int32"), p.constant(40, "int32")
    _, y = p.loop(
        [one, p.input(floats(3))],
        lambda i, x: p.binary("less", i, count, "bool"),
        lambda i, x: [p.binary("add", i, one), p.unary("cos", x)],
    )
    p.output(y)
    check(p, tmp_path)


def network():
    p = Program()
    x = p.input(floats(1, 8, 8, 8))
    for size, stride in (3, 1), (1, 2):
        filters = p.constant(floats(32, size, size, 8 if size == 3 else 32) / 8)
        x = p.op("conv", x, filters, groups=1, **window((stride, stride)))
        x = p.op("clamp", x, min=0.0, max=np.inf)
    rows = p.op("gather", p.constant(floats(70, 32)), p.input(ints(3)), axis=0, batchAxes=0)
    x = p.binary("add", x, rows)
    p.output(p.op("dense", x, p.constant(floats(40, 32) / 6), p.constant(floats(40))))
    return p


@pytest.mark.parametrize("mode", ["float16", "dynamic", "weights4", "int8"])
def test_quantized_models_run_and_stay_small(tmp_path, mode):
    p = network()
    size = convert(p, tmp_path)[0].stat().st_size
    np.savez(tmp_path / "samples.npz", **p.inputs)
    file, _ = convert(p, tmp_path, "--quantize", mode, "--calibration", tmp_path / "samples.npz")
    assert file.stat().st_size < (0.8 if mode == "float16" else 0.6) * size
    want = targets.load(file, "run", tmp_path)(p.inputs)
    assert_outputs(gpu.load(file)(p.inputs), want, 0.08 if mode == "int8" else 2e-3)


def test_int8_weights_beside_float_inputs_are_refused(tmp_path):
    flags = ["--device", "gpu", "--quantize", "weights8", "-o", tmp_path / "m.tflite"]
    done = attempt("convert", network().save(tmp_path), *flags)
    assert done.returncode == 2 and "--quantize dynamic" in done.stderr


@pytest.mark.parametrize("flags", [(), ("--quantize", "float16")])
def test_a_source_with_quantized_weights_has_its_inputs_rounded_nowhere(tmp_path, flags):
    model = network().save(tmp_path)
    lathe("convert", model, "--quantize", "weights8", "-o", source := tmp_path / "source.tflite")
    file, _ = targets.convert(source, "tflite", tmp_path, "--device", "gpu", *flags)
    inputs = network().inputs
    for runtime in gpu, litert:
        assert_outputs(runtime.load(file)(inputs), litert.load(source)(inputs))


def test_levels_that_are_read_as_integers_lose_their_scale(tmp_path):
    model, levels = lite_files.Model(), ints(2, 3, dtype="int8")
    graph = model.main
    x = graph.add(lite_files.fed(levels, scale=0.1, zero=3))
    graph.returns(y := graph.op("CAST", x)).sign("main", {"x": x}, {"y": y})
    model.save(tmp_path)
    file, _ = targets.convert(tmp_path / "model.tflite", "tflite", tmp_path, "--device", "gpu")
    assert_close(gpu.load(file)({"x": levels})["y"], levels.astype("float32"))


def test_norms_and_masks_survive_float16(tmp_path):
    p = Program()
    p.output(p.op("norm", p.input(floats(3, 8) * 2000), axes=[1], epsilon=1e-12, centered=True))
    mask = p.binary("mul", p.input(np.float32([1, 0, 0, 1])), p.constant(-1e9, "float32"))
    p.output(p.op("softmax", p.binary("add", p.input(floats(3, 4)), mask), axis=1))
    file, want = convert(p, tmp_path)
    assert_outputs(gpu.load(file, half=True)(p.inputs), want, 0.01)


def test_samples_show_what_to_rescale_for_float16(tmp_path):
    p = Program()
    x = p.input(floats(4, 8) * 100)
    wide = p.unary(
        "gelu", p.op("dense", x, p.constant(floats(16, 8) * 500), p.constant(floats(16)))
    )
    deep = p.op("dense", p.binary("mul", wide, wide), p.constant(floats(8, 16)))
    p.output(p.op("norm", p.binary("add", deep, x), axes=[1], epsilon=1e-5))
    p.output(p.unary("sqrt", p.op("reduce sum", p.unary("square", x), axes=[1], rank=1)))
    file, want = convert(p, tmp_path)
    assert not any(np.isfinite(y).all() for y in gpu.load(file, half=True)(p.inputs).values())

    np.savez(tmp_path / "samples.npz", **p.inputs)
    check(p, tmp_path, "--calibration", tmp_path / "samples.npz")
    assert_outputs(gpu.load(file, half=True)(p.inputs), want, 0.02)
    p.output(deep)
    assert "float16 ends at 65504" in refusal(
        p, tmp_path, "--calibration", tmp_path / "samples.npz"
    )


def test_int64_ports_are_narrowed_only_on_request(tmp_path):
    p = Program()
    ids = ints(2, 3, dtype="int64")
    p.output(p.op("gather", p.constant(floats(10, 4)), p.input(ids), axis=0, batchAxes=0, rank=3))
    assert "'arg0' is 2x3 int64" in refusal(p, tmp_path)
    file, want = convert(p, tmp_path, "--allow-narrowing")
    assert_outputs(gpu.load(file)({"arg0": ids.astype("int32")}), want)


@pytest.mark.parametrize(
    "build, words",
    [
        (lambda p, x: p.op("reshape", x, [1, 1, 1, 2, 2], rank=5), "more than four axes"),
        (lambda p, x: p.op("unique", x, dtypes=["int32", "int32"])[0], "depends on the data"),
        (lambda p, x: p.op("tile", x, [1 << 24]), "128 MiB"),
        (
            lambda p, x: p.cast(p.binary("mul", *[p.cast(x, "int64")] * 2), "float32"),
            "does not compute in int64",
        ),
    ],
)
def test_refusals_name_the_cause(tmp_path, build, words):
    p = Program()
    p.output(build(p, p.input(ints(4))))
    assert words in refusal(p, tmp_path)


def test_the_default_file_keeps_wrong_forms_from_the_accelerator(tmp_path):
    p = Program()
    x, doubles = p.input(floats(1, 5, 5, 6)), window((2, 2), low=(1, 1), high=(2, 2))
    p.output(p.op("conv_transpose", x, p.constant(floats(4, 5, 5, 6)), groups=1, **doubles))
    p.output(p.op("slice", x, [0, 1, 0, 1], [1, 2, 2, 2], strides=[1, 3, 4, 4]))
    p.output(p.op("scan sum", p.input(floats(4, 6)), axis=0, exclusive=True))
    lathe("convert", model := p.save(tmp_path), "-o", file := tmp_path / "m.tflite")
    got = gpu.load(file, beside=HardwareAccelerator.CPU)(p.inputs)
    assert_outputs(got, targets.load(model, "run", tmp_path)(p.inputs))
