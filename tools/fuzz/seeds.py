"""Makes each target's first inputs from the small models that the tests write."""

import gzip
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
SAVED_MODEL = [
    "saved_model.pb",
    "variables/variables.index",
    "variables/variables.data-00000-of-00001",
]
SAMPLES = {
    ".npz": "npz",
    ".npy": "npz",
    ".png": "png",
    ".jpg": "jpeg",
    ".wav": "wav",
    ".csv": "csv",
}
BY_SUFFIX = {
    ".tflite": "tflite",
    ".pt2": "pt2",
    ".jax": "jax-export",
    ".mlirbc": "vhlo",
    ".hlo.pb": "hlo",
    ".hlo": "hlo-text",
    ".pb": "graphdef",
    ".pbtxt": "graphdef",
    **SAMPLES,
}
BY_DIALECT = {b"lathe.": "lathe-text", b"tf.": "tf-text", b"stablehlo.": "stablehlo-text"}
OUTPUTS = {"stablehlo": ".mlirbc", "hlo": ".hlo.pb", "ncnn": ".param", "mlir": ".mlir"}
MESHES = [(b"x=2", b"auto"), (b"x=2,y=4", b""), (b"x=2,y=2", b"*=x+y,_"), (b"x=3", b"x=x\nauto")]

Seed = tuple[str, list[bytes]]


def _contents(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _seeds_in(folder: Path) -> Iterator[Seed]:
    for path in sorted(folder.rglob("*")):
        if not path.is_file() or path.stat().st_size > LARGEST_SAVED_MODEL:
            continue
        if path.stem == "saved_model":
            checkpoint = [_contents(path.parent / name) for name in SAVED_MODEL[1:]]
            for target in ["savedmodel", "checkpoint"] if all(checkpoint) else ["savedmodel"]:
                yield target, [path.read_bytes(), *checkpoint]
        elif path.suffix == ".pb" and (words := _contents(path.with_name("words.txt"))):
            yield "vocabulary", [path.read_bytes(), words]
        elif path.suffix == ".param":
            yield "ncnn", [path.read_bytes(), _contents(path.with_suffix(".bin"))]
        elif path.suffix == ".onnx":
            yield "onnx", [path.read_bytes(), _contents(path.with_name("weights.bin"))]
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
            command = [
                "timeout",
                "10",
                str(lathe),
                "convert",
                "model",
                "--to",
                target,
                "-o",
                target + suffix,
            ]
            subprocess.run(command, cwd=folder, capture_output=True, check=False)
        yield from _seeds_in(Path(folder))


def _archives(files: dict[str, bytes]) -> Iterator[Seed]:
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
            for name, contents in files.items():
                archive.writestr(zipfile.ZipInfo(name), contents, method)
        yield "archive", [out.getvalue()]
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as tar:
        for name, contents in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(contents)
            tar.addfile(entry, io.BytesIO(contents))
    yield "archive", [out.getvalue()]
    yield "archive", [gzip.compress(out.getvalue(), mtime=0)]


def _derived(seeds: list[Seed], lathe: Path) -> Iterator[Seed]:
    """Inputs for the targets that take more than a model, or for which the tests write few."""
    small = [(target, parts) for target, parts in seeds if sum(map(len, parts)) < LARGEST // 2]
    models = [
        parts[0] for target, parts in small if target not in SAMPLES.values() and len(parts) == 1
    ]
    chooser = random.Random(0)
    for model in chooser.sample(models, min(len(models), 400)):
        yield from _converted(model, lathe)
        yield "convert", [model, chooser.choice(["tflite", "ncnn", "stablehlo", "hlo"]).encode()]
    for model in [model for model in models if b"sharding" in model] + models[::60]:
        for mesh in MESHES:
            yield "layouts", [model, *mesh]
    yield from (("tflite-metadata", [model]) for model in models if b"M001" in model)
    for parts in [parts for target, parts in small if target == "tflite"][::200]:
        yield from _archives({"hub/model.tflite": parts[0]})
    for parts in [parts for target, parts in small if target == "checkpoint"][:4]:
        yield from _archives(
            dict(zip([f"served/1/{name}" for name in SAVED_MODEL], parts, strict=True))
        )


def write_seeds(sources: list[Path], lathe: Path, out: Path) -> None:
    """Fills a folder of `out` for each target, from the files below `sources`."""
    seeds = [seed for folder in sources for seed in _seeds_in(folder)]
    for target, parts in [*seeds, *_derived(seeds, lathe)]:
        joined = SEPARATOR.join(parts)
        if len(joined) <= (LARGEST_SAVED_MODEL if len(parts) == 3 else LARGEST):
            (out / target).mkdir(parents=True, exist_ok=True)
            (out / target / hashlib.sha1(joined).hexdigest()).write_bytes(joined)
