"""Takes StableHLO from one encoding to another, with lathe and with jaxlib."""

import os

import jax
import numpy as np
from jax._src.interpreters import mlir
from jax.extend import backend
from jaxlib import _jax, xla_client
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from harness.command import lathe


def decoding(source):
    """The words of a command that reads `source` and lowers nothing."""
    return ["opt", os.devnull, f"--hlo-decode=path={source}"]


def transcode(source, target):
    lathe(*decoding(source), f"--hlo-encode=path={target}")
    return target


def saved(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else bytes(content))
    return path


def artifact(text, version):
    """What jaxlib's serializer writes for that release."""
    return _jax.mlir.serialize_portable_artifact(text, version, True)


def printed(path, **options):
    """The file as jaxlib reads it and then prints it."""
    content = path.read_bytes()
    with mlir.make_ir_context() as context:
        if path.suffix == ".mlirbc":
            module = stablehlo.deserialize_portable_artifact(context, content)
        elif path.suffix == ".pb":
            module = ir.Module.parse(_jax.mlir.hlo_to_stablehlo(content))
        else:
            module = ir.Module.parse(content.decode())
        return module.operation.get_asm(**options)


def compiled(path, replicas):
    client = backend.get_backend("cpu")
    options = xla_client.CompileOptions()
    options.num_replicas = replicas
    devices = xla_client.DeviceList(tuple(client.devices()[:replicas]))
    return client.compile_and_load(printed(path), devices, options)


def run_on_replicas(path, blocks):
    """Each replica's first result, for a program whose one argument differs between them."""
    devices = jax.devices()[: len(blocks)]
    whole = jax.NamedSharding(jax.sharding.Mesh(devices, "replica"), jax.P())
    parts = jax.device_put(list(blocks), devices)
    argument = jax.make_array_from_single_device_arrays(blocks[0].shape, whole, parts)
    results = compiled(path, len(blocks)).execute_sharded([argument])
    return results.disassemble_into_single_device_arrays()[0]


def run_on_xla(path, arguments):
    program = compiled(path, 1)
    return [np.asarray(result) for result in program.execute(jax.device_put(list(arguments)))]
