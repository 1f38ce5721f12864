"""Whisper's published weights, converted once to the format that faster-whisper runs. That takes no PyTorch."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from stretto.core.errors import StrettoError

DEFAULT = "openai/whisper-base"
FILES = ("config.json", "generation_config.json", "preprocessor_config.json", "tokenizer.json")


def folder_of(name: str) -> Path:
    """`name` is a folder, or a repository on Hugging Face, in either format."""
    from huggingface_hub import constants, snapshot_download

    own = Path(name).expanduser()
    converted = Path(constants.HF_ASSETS_CACHE, "stretto", name.strip("/").replace("/", "--"))
    if ready := next((each for each in (own, converted) if (each / "model.bin").exists()), None):
        return ready
    wanted = [*FILES, "model.safetensors", "model.bin", "vocabulary.*"]
    source = own if own.is_dir() else Path(snapshot_download(name, allow_patterns=wanted))
    if (source / "model.bin").exists():
        return source
    if not all((source / each).exists() for each in (*FILES, "model.safetensors")):
        raise StrettoError(f"{name} is not a Whisper model; name one such as {DEFAULT}.")
    converted.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=converted.parent) as scratch:
        _convert(source, target := Path(scratch, "model"))
        if not converted.exists():
            target.rename(converted)
    return converted


def _convert(source: Path, target: Path) -> None:
    from ctranslate2.specs import WhisperSpec
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    config, generation = (json.loads((source / name).read_bytes()) for name in FILES[:2])
    weights = {name: each.astype(np.float32) for name, each in load_file(source / "model.safetensors").items()}
    spec = WhisperSpec(
        *(config[f"{side}_{size}"] for side in ("encoder", "decoder") for size in ("layers", "attention_heads"))
    )

    def linear(into: Any, *names: str) -> None:
        """Several are stacked. The keys' have no bias."""
        into.weight = np.concatenate([weights[f"{name}.weight"] for name in names])
        biases = (weights.get(f"{name}.bias", np.zeros(len(weights[f"{name}.weight"]), np.float32)) for name in names)
        into.bias = np.concatenate(list(biases))

    def norm(into: Any, name: str) -> None:
        into.gamma = weights[f"{name}.weight"]
        into.beta = weights[f"{name}.bias"]

    def attention(into: Any, name: str, *groups: str) -> None:
        norm(into.layer_norm, f"{name}_layer_norm")
        for each, group in zip(into.linear, (*groups, "out"), strict=True):
            linear(each, *(f"{name}.{part}_proj" for part in group.split()))

    for side in ("encoder", "decoder"):
        half = getattr(spec, side)
        stem = f"model.{side}"
        half.position_encodings.encodings = weights[f"{stem}.embed_positions.weight"]
        norm(half.layer_norm, f"{stem}.layer_norm")
        for number, layer in enumerate(half.layer):
            attention(layer.self_attention, f"{stem}.layers.{number}.self_attn", "q k v")
            if side == "decoder":
                attention(layer.attention, f"{stem}.layers.{number}.encoder_attn", "q", "k v")
            norm(layer.ffn.layer_norm, f"{stem}.layers.{number}.final_layer_norm")
            linear(layer.ffn.linear_0, f"{stem}.layers.{number}.fc1")
            linear(layer.ffn.linear_1, f"{stem}.layers.{number}.fc2")
    linear(spec.encoder.conv1, "model.encoder.conv1")
    linear(spec.encoder.conv2, "model.encoder.conv2")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = weights["model.decoder.embed_tokens.weight"]
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    tokens = map(tokenizer.id_to_token, range(config["vocab_size"]))  # an empty one marks a model as multilingual
    spec.register_vocabulary([f"<|{id}|>" if token is None else token for id, token in enumerate(tokens)])
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.alignment_heads = generation.get("alignment_heads", [])
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    spec.validate()
    spec.optimize(quantization="int8")
    target.mkdir()
    spec.save(str(target))
    for name in FILES[2:]:
        shutil.copyfile(source / name, target / name)
