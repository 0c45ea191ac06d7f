"""Loads .keras and HDF5 files, which may come from anyone."""

import os
import re
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from tensorlathe._errors import Refusal

# In older versions, safe mode lets a file run code or take its weights from any other file.
LEAST_SAFE_KERAS = (3, 15, 1)
HDF5, ZIP = b"\x89HDF", b"PK"


def _starts_with(path: Path, magic: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def is_keras_file(path: Path) -> bool:
    """The compiler says what is wrong with any other, such as a Git LFS pointer."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    return _starts_with(path, HDF5) or (path.suffix.lower() == ".keras" and _starts_with(path, ZIP))


def cause_of(error: Exception) -> str:
    """Keras quotes the file in its messages, at any length, and colours them."""
    text = re.sub(r"\x1b\[\d*m", "", str(error))
    if len(text) > 1200:
        text = f"{text[:500]} ... {text[-500:]}"
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def _load_in_safe_mode(path: Path) -> Any:
    import keras

    return keras.saving.load_model(path, compile=False, safe_mode=True)


def _load_hdf5(path: Path) -> Any:
    import h5py

    from tensorlathe import _keras2

    with h5py.File(path, "r") as file:
        if _keras2.text_of(file.attrs.get("keras_version")).startswith("2."):
            return _keras2.load(file)
    return _load_in_safe_mode(path)


def _load_zip(path: Path) -> Any:
    """Keras 3 fails on the archives of Keras 2, with a message that does not say so."""
    with ZipFile(path) as archive, archive.open("metadata.json") as metadata:
        if re.search(rb'"keras_version": "2\.', metadata.read(4096)):
            raise Refusal("it is from Keras 2\nnote: load it there, and save it as a .h5 file")
    return _load_in_safe_mode(path)


def load_keras(path: Path, folder: Path) -> Any:
    try:
        import keras
    except ImportError as error:
        raise Refusal(
            f"{str(path)!r} is a Keras file, and Keras does not load: {error}\n"
            "note: install keras and tensorflow; or keras and jax, and set KERAS_BACKEND=jax"
        ) from error
    if tuple(map(int, re.findall(r"\d+", keras.__version__)[:3])) < LEAST_SAFE_KERAS:
        raise Refusal(
            f"Keras {keras.__version__} is not safe on a stranger's file\n"
            f"note: install {'.'.join(map(str, LEAST_SAFE_KERAS))} or later; "
            "or load a file that you trust, and give the model to tensorlathe.convert"
        )
    # Keras tells the format by a suffix in lower case.
    link = folder / ("given.h5" if _starts_with(path, HDF5) else "given.keras")
    link.symlink_to(path.resolve())
    try:
        return _load_hdf5(link) if link.suffix == ".h5" else _load_zip(link)
    except Exception as error:
        cause = cause_of(error).replace(str(link), str(path))
        raise Refusal(f"cannot load the Keras file {str(path)!r}: {cause}") from None
