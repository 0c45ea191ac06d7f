"""Makes each target's first inputs from the small models that the tests write."""

import hashlib
import io
import random
import subprocess
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

SEPARATOR = b"\n--next part--\n"
LARGEST = 16 << 10
LARGEST_SAVED_MODEL = 48 << 10
BY_SUFFIX = {
    ".tflite": "tflite",
    ".jax": "jax-export",
    ".mlirbc": "vhlo",
    ".hlo.pb": "hlo",
    ".pb": "graphdef",
    ".pbtxt": "graphdef",
    ".npz": "npz",
    ".npy": "npz",
}
BY_DIALECT = {b"lathe.": "lathe-text", b"tf.": "tf-text", b"stablehlo.": "stablehlo-text"}
OUTPUTS = {"stablehlo": ".mlirbc", "hlo": ".hlo.pb", "ncnn": ".param", "mlir": ".mlir"}
MESHES = [(b"x=2", b"auto"), (b"x=2,y=4", b"*=x,_"), (b"x=2,y=2", b"*=x+y\n*=_,y\nauto")]

Seed = tuple[str, list[bytes]]


def _contents(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _seeds_in(folder: Path) -> Iterator[Seed]:
    for path in sorted(folder.rglob("*")):
        if not path.is_file() or path.stat().st_size > LARGEST_SAVED_MODEL:
            continue
        if path.stem == "saved_model":
            names = ["index", "data-00000-of-00001"]
            checkpoint = [_contents(path.parent / f"variables/variables.{name}") for name in names]
            for target in ["savedmodel", "checkpoint"] if all(checkpoint) else ["savedmodel"]:
                yield target, [path.read_bytes(), *checkpoint]
        elif path.suffix == ".param":
            yield "ncnn", [path.read_bytes(), _contents(path.with_suffix(".bin"))]
        elif path.suffix == ".mlir":
            weights = _contents(path.with_suffix(".weights.npz"))
            for text in path.read_bytes().split(b"// -----"):
                if targets := [name for mark, name in BY_DIALECT.items() if mark in text]:
                    yield targets[0], [text, weights] if weights else [text]
        elif targets := [name for end, name in BY_SUFFIX.items() if path.name.endswith(end)]:
            yield targets[0], [path.read_bytes()]


def _converted(model: bytes, lathe: Path) -> Iterator[Seed]:
    with TemporaryDirectory() as folder:
        Path(folder, "model").write_bytes(model)
        for target, suffix in OUTPUTS.items():
            command = [str(lathe), "convert", "model", "--to", target, "-o", target + suffix]
            subprocess.run(command, cwd=folder, capture_output=True, check=False)
        yield from _seeds_in(Path(folder))


def _archives(model: bytes) -> Iterator[bytes]:
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(out := io.BytesIO(), "w", method) as archive:
            archive.writestr(zipfile.ZipInfo("hub/model"), model, method)
        yield out.getvalue()
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w:gz") as tar:
        entry = tarfile.TarInfo("hub/model")
        entry.size = len(model)
        tar.addfile(entry, io.BytesIO(model))
    yield out.getvalue()


def _derived(models: list[bytes], lathe: Path) -> Iterator[Seed]:
    """Inputs for the targets that take more than a model, or for which the tests write few."""
    chooser = random.Random(0)
    for model in chooser.sample(models, min(len(models), 400)):
        yield from _converted(model, lathe)
        yield "convert", [model, chooser.choice(["tflite", "ncnn", "stablehlo", "hlo"]).encode()]
    annotated = [model for model in models if b"sharding" in model]
    for model in annotated + models[::40]:
        yield "layouts", [model, *chooser.choice(MESHES)]
    for model in models[::400]:
        for archive in _archives(model):
            yield "archive", [archive]


def write_seeds(sources: list[Path], lathe: Path, out: Path) -> None:
    """Fills a folder of `out` for each target, from the files below `sources`."""
    seeds = [seed for folder in sources for seed in _seeds_in(folder)]
    models = [parts[0] for target, parts in seeds if target != "npz" and len(parts) == 1]
    seeds += _derived([model for model in models if len(model) < LARGEST // 2], lathe)
    for target, parts in seeds:
        joined = SEPARATOR.join(parts)
        if len(joined) <= (LARGEST_SAVED_MODEL if len(parts) == 3 else LARGEST):
            (out / target).mkdir(parents=True, exist_ok=True)
            (out / target / hashlib.sha1(joined).hexdigest()).write_bytes(joined)
