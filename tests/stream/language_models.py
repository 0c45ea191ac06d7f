"""Run with PyTorch's interpreter: converts small models of transformers from their folders."""

import sys
from pathlib import Path

import numpy as np
import tensorlathe
import tokenizers
import torch
import transformers as hf

SIZES = {"vocab_size": 64, "num_hidden_layers": 2, "max_position_embeddings": 160}
SIZES |= {"hidden_size": 32, "num_attention_heads": 4, "initializer_range": 0.2}
MORE = {"intermediate_size": 64, "num_key_value_heads": 2, "head_dim": 8}
WINDOWS = {"sliding_window": 6, "layer_types": ["sliding_attention", "full_attention"]}
CONFIGS = {
    "gpt2": hf.GPT2Config(**SIZES),
    "llama": hf.LlamaConfig(**SIZES, **MORE),
    "qwen": hf.Qwen3Config(**SIZES, **MORE),
    "gemma": hf.Gemma3TextConfig(**SIZES, **MORE, **WINDOWS),
}

root = Path(sys.argv[1])
words = tokenizers.Tokenizer(tokenizers.models.WordLevel({f"w{i}": i for i in range(64)}, "w0"))
words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
for name, config in CONFIGS.items():
    torch.manual_seed(0)
    model, tokens = hf.AutoModelForCausalLM.from_config(config).eval(), torch.randint(64, (1, 150))
    model.save_pretrained(root / name)
    hf.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(root / name)
    with torch.no_grad():
        np.savez(root / name, tokens=tokens, logits=model(tokens).logits)
    file = root / f"{name}.tflite"
    tensorlathe.convert(root / name, file, stream={"tokens": 1}, steps=[1, 10], prompt_steps=16)

llama = {"model": root / "llama", "stream": {"tokens": 1}}
tensorlathe.convert(**llama, output=root / "llama.param", report=root / "llama.json")
(root / "text.txt").write_text(" ".join(f"w{i * i % 61}" for i in range(400)), "utf-8-sig")
tensorlathe.convert(
    **llama, output=root / "small.tflite", quantize="dynamic", calibration=root / "text.txt"
)
