"""Models in .zip and .tar.gz files."""

import gzip
import io
import shutil
import tarfile
import zipfile

import pytest
import tensorflow as tf
from harness import lathe_text
from harness.command import lathe, refused, within_bounds
from harness.values import weight

TEXT = lathe_text.DIFFERENCE.encode()


@pytest.fixture(autouse=True)
def temporary_folder_ends_empty(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    yield
    assert list((tmp_path / "temporary").glob("lathe*")) == []


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    module = tf.Module()
    module.weights = tf.Variable(weight(300, 40))
    module.call = tf.function(lambda x: x @ module.weights, [tf.TensorSpec([1, 300])])
    folder = tmp_path_factory.mktemp("model")
    tf.saved_model.save(module, folder, module.call)
    return folder


def written(model, folder):
    lathe("convert", model, "-o", folder / "m.tflite")
    return (folder / "m.tflite").read_bytes()


def zipped(folder, entries):
    with zipfile.ZipFile(folder / "m.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return folder / "m.zip"


@pytest.mark.parametrize("kind", ["zip", "gztar", "tar"])
@pytest.mark.parametrize("place", [".", "my modèle", "served/12"])
def test_saved_model_in_an_archive_gives_the_same_file(tmp_path, saved, kind, place):
    shutil.copytree(saved, tmp_path / "tree" / place)
    archive = shutil.make_archive(tmp_path / "packed", kind, tmp_path / "tree")
    assert written(archive, tmp_path) == written(saved, tmp_path)


def test_model_file_is_found_among_other_files(tmp_path):
    entries = {"a/README": b"", "a/M.MLIR": TEXT, "__MACOSX/a/._M.MLIR": b"\0\5"}
    assert written(zipped(tmp_path, entries), tmp_path) == written(
        lathe_text.save(tmp_path), tmp_path
    )


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"a.mlir": TEXT, "b.mlir": TEXT}, "several models, 'a.mlir', 'b.mlir'"),
        ({"labels.txt": b""}, "no model, but 'labels.txt'"),
        ({"a/../../m.mlir": TEXT}, "lies outside"),
        ({"m.pb": bytes(200 << 20)}, "times its size"),
        ({f"{i}/": b"" for i in range(10_001)}, "entries"),
        ({"a/" * 32 + "m.mlir": TEXT}, "more than 32 parts"),
        ({"a": b"", "a/m.mlir": TEXT}, "cannot unpack 'a/m.mlir'"),
    ],
)
def test_archive_without_one_plain_model_is_refused(tmp_path, entries, message):
    done = within_bounds("inspect", zipped(tmp_path, entries))
    assert done.returncode == 1
    assert message in done.stderr


def tar_of_text():
    stream, entry = io.BytesIO(), tarfile.TarInfo("100%/m.mlir")
    entry.size = len(TEXT)
    with tarfile.open(fileobj=stream, mode="w") as archive:
        archive.addfile(entry, io.BytesIO(TEXT))
    return stream.getvalue()


GZIPS = {
    "compressed data is damaged": lambda tar: gzip.compress(tar, 0).replace(b'"sin"', b'"cos"'),
    "gunzip": lambda tar: gzip.compress(gzip.compress(tar)),
    "times its size": lambda tar: gzip.compress(tar) + gzip.compress(bytes(1 << 20)) * 1000,
}


@pytest.mark.parametrize("message", GZIPS)
def test_gzip_must_be_one_whole_layer_of_modest_size(tmp_path, message):
    (tmp_path / "m.tgz").write_bytes(GZIPS[message](tar_of_text()))
    done = within_bounds("inspect", tmp_path / "m.tgz")
    assert done.returncode == 1
    assert message in done.stderr


def test_paths_may_hold_a_percent_sign(tmp_path, monkeypatch):
    (tmp_path / "50%").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "50%"))
    (tmp_path / "m.tgz").write_bytes(gzip.compress(tar_of_text()))
    assert "gap" in lathe("inspect", tmp_path / "m.tgz")


def test_archive_in_an_archive_is_not_unpacked(tmp_path):
    inner = zipped(tmp_path, {"m.mlir": TEXT}).read_bytes()
    assert "not a model" in refused("inspect", zipped(tmp_path, {"m.pb": inner}))


def test_links_are_not_followed(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    with tarfile.open(tmp_path / "m.tgz", "w:gz") as archive:
        for name, target in ("link", tmp_path / "elsewhere"), ("m.mlir", lathe_text.save(tmp_path)):
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, str(target)
            archive.addfile(link)
        archive.addfile(tarfile.TarInfo("link/file"), io.BytesIO())
    assert "no model" in refused("inspect", tmp_path / "m.tgz")
    assert list((tmp_path / "elsewhere").iterdir()) == []


def test_archive_that_is_cut_short_is_refused(tmp_path, saved):
    archive = tmp_path / shutil.make_archive(tmp_path / "packed", "gztar", saved)
    archive.write_bytes(archive.read_bytes()[:20_000])
    assert "damaged" in refused("inspect", archive)
