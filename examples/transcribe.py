"""Transcribes English speech with Whisper tiny in LiteRT.

Usage: python transcribe.py FOLDER CLIP.wav
The clip has 16 bits. The encoder and the cached decoder are one file, which is derived from the
model as transformers has it. It needs torch, transformers and ai-edge-litert."""

import sys
import wave
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorlathe
import torch
import transformers
from ai_edge_litert.interpreter import Interpreter

NAME, RATE, ROOM = "openai/whisper-tiny", 16000, 128
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]


class Logits(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.WhisperForConditionalGeneration.from_pretrained(NAME)

    def forward(self, sound: Any, tokens: Any) -> dict[str, Any]:
        return {"logits": self.model(sound, decoder_input_ids=tokens, use_cache=False).logits}


def samples_of(clip: str) -> Any:
    with wave.open(clip) as file:
        frames = np.frombuffer(file.readframes(file.getnframes()), "int16")
        mono, rate = frames.reshape(-1, file.getnchannels()).mean(1) / 2**15, file.getframerate()
    return np.interp(np.arange(0, len(mono), rate / RATE), np.arange(len(mono)), mono)


def greedily(feed: Callable[[int], Any], prompt: list[int], end: int) -> list[int]:
    for token in prompt[:-1]:
        feed(token)
    tokens = list(prompt)
    while tokens[-1] != end and len(tokens) <= ROOM:
        tokens.append(int(feed(tokens[-1]).argmax()))
    return tokens


folder, model = Path(sys.argv[1]), Logits().eval()
words = transformers.WhisperProcessor.from_pretrained(NAME)
sound = words(samples_of(sys.argv[2]), sampling_rate=RATE, return_tensors="pt").input_features
folder.mkdir(parents=True, exist_ok=True)
examples = sound, torch.zeros(1, ROOM, dtype=torch.int64)
tensorlathe.convert(model, folder / "whisper.tflite", args=examples, stream={"tokens": 1})

# The first step of a sequence runs the encoder, and the later ones use what it left.
step = Interpreter(str(folder / "whisper.tflite")).get_signature_runner("step_1")
prompt = words.tokenizer.convert_tokens_to_ids(PROMPT)
tokens = greedily(
    lambda token: step(sound=sound.numpy(), tokens=np.array([[token]]))["logits"],
    prompt,
    words.tokenizer.eos_token_id,
)
print(words.decode(tokens, skip_special_tokens=True).strip())

with torch.no_grad():
    chosen = model(sound, torch.tensor([tokens[:-1]]))["logits"][0, len(prompt) - 1 :].argmax(-1)
print(
    "PyTorch chooses", "the same" if chosen.tolist() == tokens[len(prompt) :] else "other", "tokens"
)
