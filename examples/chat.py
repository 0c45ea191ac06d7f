"""Converts SmolLM2 with 4-bit weights, and chats with it in LiteRT-LM.

Usage: python chat.py FOLDER
Each line of the standard input is a turn. It needs torch, transformers and litert-lm."""

import sys
from pathlib import Path

import litert_lm
import tensorlathe

bundle = Path(sys.argv[1], "smollm2.litertlm")
if not bundle.exists():
    bundle.parent.mkdir(parents=True, exist_ok=True)
    tensorlathe.convert("HuggingFaceTB/SmolLM2-135M-Instruct", bundle, quantize="weights4")

with litert_lm.Engine(str(bundle)) as engine, engine.create_conversation() as chat:
    for line in sys.stdin:
        for piece in chat.send_message_async(line.strip()):
            print(piece["content"][0]["text"], end="", flush=True)
        print()
