"""The .npz files that `lathe run` reads and writes."""

import numpy as np
import pytest
from harness.command import lathe, refused
from harness.values import floats

TYPES = {"bool": "i1", "int8": "i8", "uint64": "ui64", "float16": "f16", "float32": "f32"}
TYPES |= {"complex128": "complex<f64>"}


def identity(folder, element):
    tensor = f"tensor<2x3x{element}>"
    (folder / "m.mlir").write_text(
        f'func.func @main(%x: {tensor} {{lathe.name = "größe"}})'
        f' -> ({tensor} {{lathe.name = "a/b"}}) {{ return %x : {tensor} }}',
        encoding="utf-8",
    )
    return ["run", folder / "m.mlir", "--inputs", folder / "in.npz", "-o", folder / "out.npz"]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, lambda x: x.astype(x.dtype.newbyteorder(">"))]
)
def test_each_way_to_save_an_array_gives_its_values(tmp_path, dtype, save, form):
    x = np.arange(6).reshape(2, 3).astype(dtype)
    save(tmp_path / "in.npz", größe=form(x))
    lathe(*identity(tmp_path, TYPES[dtype]))
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["a/b"], x, strict=True)


def test_array_of_objects_is_refused_by_name(tmp_path):
    np.savez(tmp_path / "in.npz", größe=np.array([{}, {}]))
    assert "the array 'größe'" in refused(*identity(tmp_path, "f32"))


def test_truncated_file_is_refused_and_nothing_is_written(tmp_path):
    np.savez(tmp_path / "in.npz", größe=floats(2, 3))
    (tmp_path / "in.npz").write_bytes((tmp_path / "in.npz").read_bytes()[:-30])
    assert "not a whole .npz file" in refused(*identity(tmp_path, "f32"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.npz", "m.mlir"]
