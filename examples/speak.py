"""Converts a Piper voice from Hugging Face, and has it speak in LiteRT: python speak.py FOLDER"""

import json
import subprocess
import sys
import wave
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from huggingface_hub import hf_hub_download

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# "This voice runs on your phone." `espeak-ng -q --ipa TEXT` spells other sentences.
PHONEMES = "ðɪs vˈɔɪs ɹˈʌnz ˌɔn jʊɹ fˈoʊn."


def download() -> tuple[str, Any]:
    """The path of the ONNX model, and its settings."""
    model, settings = (hf_hub_download("rhasspy/piper-voices", VOICE + s) for s in ("", ".json"))
    return model, json.loads(Path(settings).read_bytes())


def inputs_for(phonemes: str, settings: Any) -> dict[str, Any]:
    # Piper marks the start and the end, and puts a blank between any two symbols.
    ids = [i for symbol in "_".join(f"^{phonemes}$") for i in settings["phoneme_id_map"][symbol]]
    scales = [settings["inference"][key] for key in ("noise_scale", "length_scale", "noise_w")]
    return {
        "input": np.array([ids], "int64"),
        "input_lengths": np.array([len(ids)], "int64"),
        "scales": np.array(scales, "float32"),
    }


def speak(folder: Path, lathe: str = "lathe") -> None:
    """Writes voice.tflite, which takes a sentence of any length, and speech.wav."""
    model, settings = download()
    one_sentence = "--input", "input=1x?"
    subprocess.run(
        [lathe, "convert", model, *one_sentence, "-o", folder / "voice.tflite"], check=True
    )

    voice = Interpreter(model_path=str(folder / "voice.tflite")).get_signature_runner()
    samples = voice(**inputs_for(PHONEMES, settings))["output"]
    with wave.open(str(folder / "speech.wav"), "wb") as file:
        file.setnchannels(1)
        file.setsampwidth(2)
        file.setframerate(settings["audio"]["sample_rate"])
        file.writeframes((samples * 32767).astype("int16").tobytes())


if __name__ == "__main__":
    speak(Path(sys.argv[1] if sys.argv[1:] else "."))
