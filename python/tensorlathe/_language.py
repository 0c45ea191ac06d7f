"""Language models of transformers, from a hub or a folder to a bundle for LiteRT-LM."""

import gc
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from tensorlathe._errors import Refusal
from tensorlathe._options import PathLike

BUNDLE = ".litertlm"
ROOM, PROMPT_STEPS = 4096, 128
SAMPLE_TOKENS, SAMPLES = 256, 32

# LiteRT-LM gives a message as a list of parts, and most templates take only text.
AS_TEXT = (
    "{%- set turns = namespace(all=[]) -%}{%- for turn in messages -%}"
    "{%- set turns.all = turns.all + [turn if turn.content is string else "
    "dict(turn, content=turn.content|map(attribute='text')|join)] -%}"
    "{%- endfor -%}{%- set messages = turns.all -%}"
)
PLAIN = "{%- for turn in messages -%}{{ turn.content }}{%- endfor -%}"


@dataclass(frozen=True)
class LanguageModel:
    # From `tokens` [1, length] to `logits`.
    program: Path
    room: int
    tokenizer: Any
    stop_tokens: list[int]


def is_language_model(model: object, output: PathLike, streams: bool) -> bool:
    """A name goes to the hub only where the call could mean nothing else."""
    if Path(output).suffix == BUNDLE:
        return True
    if not streams or not isinstance(model, str | os.PathLike):
        return False
    path = Path(model)
    is_name = not path.exists() and len(path.parts) == 2 and not path.parent.exists()
    return is_name or (path / "config.json").is_file()


def require(*names: str) -> None:
    from importlib.util import find_spec

    if missing := [name.replace("_", "-") for name in names if not find_spec(name)]:
        raise Refusal(f"this needs more packages\nnote: pip install {' '.join(missing)}")


def export(name: PathLike, room: int | None, takes_any_length: bool, folder: Path) -> LanguageModel:
    """It runs no code from the model's repository, and unpickles nothing."""
    require("torch", "transformers")
    import torch
    import transformers

    class Logits(torch.nn.Module):
        def __init__(self, model: Any) -> None:
            super().__init__()
            self.model = model

        def forward(self, tokens: Any) -> dict[str, Any]:
            return {"logits": self.model(tokens, use_cache=False).logits}

    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False, use_safetensors=True
        ).eval()
    except (OSError, ValueError) as error:
        raise Refusal(f"transformers cannot load {os.fspath(name)!r}: {error}") from None
    most = getattr(model.config.get_text_config(), "max_position_embeddings", None)
    room = room or min(ROOM, most or ROOM)
    if most and room > most:
        raise Refusal(f"the model was made for {most} tokens, and room is {room}")
    stop = model.generation_config.eos_token_id
    stops = {tokenizer.eos_token_id, *(stop if isinstance(stop, list) else [stop])} - {None}
    length = {"tokens": {1: torch.export.Dim.DYNAMIC}} if takes_any_length else None
    tokens = torch.zeros(1, room, dtype=torch.int64)
    program = torch.export.export(Logits(model), (tokens,), dynamic_shapes=length)
    torch.export.save(program, folder / "model.pt2")
    # The compiler needs the memory.
    del model, program
    gc.collect()
    return LanguageModel(folder / "model.pt2", room, tokenizer, sorted(stops))


def samples_of(path: PathLike, model: LanguageModel) -> Iterator[dict[str, Any]]:
    """Runs of tokens from all over a text file."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise Refusal(f"cannot read {os.fspath(path)!r} as UTF-8 text: {error}") from None
    tokens = np.array(model.tokenizer(text, verbose=False).input_ids, np.int64)
    length = min(SAMPLE_TOKENS, model.room, len(tokens))
    if length < 2:
        raise Refusal(f"{os.fspath(path)!r} has too little text")
    starts = np.linspace(0, len(tokens) - length, min(SAMPLES, len(tokens) // length), dtype=int)
    return ({"tokens": tokens[None, start : start + length]} for start in starts)


def metadata_of(model: LanguageModel) -> bytes:
    from litert_lm_builder.runtime.proto import llm_metadata_pb2

    tokenizer, metadata = model.tokenizer, llm_metadata_pb2.LlmMetadata()
    template = tokenizer.get_chat_template() if tokenizer.chat_template else None
    turn = [{"role": "user", "content": "a"}]
    first = (
        tokenizer.apply_chat_template(turn, return_dict=False)
        if template
        else tokenizer.encode("a")
    )
    # The runtime leaves a template's `bos_token` empty, and puts this token in front.
    if first[0] == tokenizer.bos_token_id and (not template or "bos_token" in template):
        metadata.start_token.token_ids.ids.append(first[0])
    for token in model.stop_tokens:
        metadata.stop_tokens.add().token_ids.ids.append(token)
    metadata.max_num_tokens = model.room
    metadata.llm_model_type.generic_model.SetInParent()
    metadata.jinja_prompt_template = AS_TEXT + (template or PLAIN)
    return bytes(metadata.SerializeToString())


def bundle(model: LanguageModel, tflite: Path, output: Path) -> None:
    import litert_lm_builder as lm

    metadata, tokenizer = tflite.with_name("metadata.pb"), tflite.with_name("tokenizer.json")
    metadata.write_bytes(metadata_of(model))
    model.tokenizer.backend_tokenizer.save(str(tokenizer))
    builder = lm.LitertLmFileBuilder()
    builder.add_llm_metadata(str(metadata))
    builder.add_hf_tokenizer(str(tokenizer))
    builder.add_tflite_model(str(tflite), lm.TfLiteModelType.PREFILL_DECODE)
    try:
        with TemporaryDirectory(prefix=".lathe-", dir=output.parent) as beside:
            with (whole := Path(beside, output.name)).open("wb") as file:
                builder.build(file)
            whole.replace(output)
    except OSError as error:
        raise Refusal(f"cannot write {str(output)!r}: {error.strerror}") from None
