"""The .npz files that `lathe run` reads and writes."""

import struct
import zipfile

import numpy as np
import pytest
from harness.command import lathe, refused, within_bounds
from harness.values import floats

TYPES = {"bool": "i1", "int8": "i8", "uint64": "ui64", "float16": "f16", "float32": "f32"}
TYPES |= {"complex128": "complex<f64>"}


def identity(folder, element, output="a/b"):
    tensor = f"tensor<2x3x{element}>"
    (folder / "m.mlir").write_text(
        f'func.func @main(%x: {tensor} {{lathe.name = "größe"}})'
        f' -> ({tensor} {{lathe.name = "{output}"}}) {{ return %x : {tensor} }}',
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


def npy(shape="2, 3", padding=0, data=bytes(24)):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({shape})}}" + " " * padding
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header.encode() + data


def write_entry(folder, content, times=1, method=zipfile.ZIP_DEFLATED, **claims):
    """The directory lists the entry `times` times, with what `claims` says of it."""
    with zipfile.ZipFile(folder / "in.npz", "w", method) as archive:
        archive.writestr("größe.npy", content)
        for field, value in claims.items():
            setattr(archive.filelist[0], field, value)
        archive.filelist *= times


@pytest.mark.parametrize(
    ("content", "details", "message"),
    [
        (npy("1, " * 33), {}, "rank 33"),
        (npy("4294967296, 4294967296"), {}, "over the limit"),
        (npy("1000000, 1000000"), {}, "cut short"),
        (npy(padding=10_000), {}, "header is longer"),
        (npy(), {"file_size": 2**40}, "more than 200 times its size"),
        (npy(), {"file_size": 2**29}, "its size or its checksum"),
        (npy(), {"file_size": 9}, "compressed data is damaged"),
        (npy(), {"CRC": 0}, "checksum"),
        (npy(data=floats(2, 300).tobytes()), {"times": 1000}, "entries overlap"),
        (npy(), {"method": zipfile.ZIP_BZIP2}, "another method"),
    ],
    ids=range(10),
)
def test_entry_that_claims_too_much_is_refused(tmp_path, content, details, message):
    write_entry(tmp_path, content, **details)
    done = within_bounds(*identity(tmp_path, "f32"), seconds=10)
    assert done.returncode == 1
    assert message in done.stderr


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_wide_records_of_a_large_file_are_read(tmp_path, monkeypatch, save):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    save(tmp_path / "in.npz", first=floats(5), größe=floats(2, 3))
    lathe(*identity(tmp_path, "f32"))
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["a/b"], floats(2, 3))


def test_sizes_of_python_2_are_read(tmp_path):
    write_entry(tmp_path, npy("2L, 3L", data=floats(2, 3).tobytes()))
    lathe(*identity(tmp_path, "f32"))
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["a/b"], floats(2, 3))


def test_arrays_that_do_not_stay_in_memory_keep_their_values(tmp_path):
    x, filler = floats(2, 3), np.zeros((8 << 20) - 128, "uint8")
    others = {f"filler{i}": filler for i in range(8)} | {"odd": np.ones(3, "uint8")}
    np.savez_compressed(tmp_path / "in.npz", **others, größe=x)
    lathe(*identity(tmp_path, "f32"))
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["a/b"], x)


def test_name_of_an_output_does_not_lead_out_of_the_file(tmp_path):
    np.savez(tmp_path / "in.npz", größe=floats(2, 3))
    assert "path out of it" in refused(*identity(tmp_path, "f32", "../y"))


def test_name_of_an_output_keeps_its_unicode_form(tmp_path):
    np.savez(tmp_path / "in.npz", größe=floats(2, 3))
    lathe(*identity(tmp_path, "f32", "e\u0301\u00e9"))
    assert list(np.load(tmp_path / "out.npz")) == ["e\u0301\u00e9"]
