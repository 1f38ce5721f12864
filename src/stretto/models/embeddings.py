"""Texts as unit vectors, from a model on this machine or from a provider."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stretto.core.errors import StrettoError
from stretto.core.text import one_line
from stretto.models.providers import NO_KEY, Endpoint, Options, credentials

Vectors = NDArray[np.float32]

LOCAL = "Xenova/all-MiniLM-L6-v2"
WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
MAX_TOKENS = 256  # as that model was trained


@dataclass(frozen=True)
class Embedder:
    name: str  # vectors of different names cannot be compared
    _embed: Callable[[Sequence[str]], Vectors]

    def __call__(self, texts: Sequence[str]) -> Vectors:
        vectors = self._embed(texts)
        return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9), np.float32)


def embedder(setting: str, dotenv: Sequence[str] = (), *, download: bool = False) -> Embedder:
    """`setting` is `local[:REPOSITORY or FOLDER]`, or `PROVIDER:MODEL`. Nothing is downloaded unasked."""
    provider, _, model = setting.partition(":")
    if provider == "none":
        raise StrettoError("`skills.embeddings` is `none`.")
    if provider == "local":
        return _local(model or LOCAL, download)
    endpoint = Endpoint.of(provider, model, credentials(provider, {}, dotenv), Options())
    return Embedder(setting, partial(_hosted, endpoint))


@cache
def _local(source: str, download: bool) -> Embedder:
    vocabulary = _file(source, ("tokenizer.json",), download)
    weights = _file(source, WEIGHTS, download)
    import onnxruntime  # type: ignore[import-untyped]
    from tokenizers import Tokenizer

    try:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        tokenizer = Tokenizer.from_file(vocabulary)
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)
    except Exception as error:  # neither library has a base class for its errors
        raise StrettoError(f"The embedding model {source} cannot be loaded ({one_line(str(error))}).") from None
    wanted = [each.name for each in session.get_inputs()]

    def one(text: str) -> Vectors:
        """Alone, since a quantised model's result depends on the rest of its batch."""
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return session.run(None, {name: inputs[name] for name in wanted})[0][0].mean(axis=0)  # type: ignore[no-any-return]

    return Embedder(f"local:{source}", lambda texts: np.stack([one(text) for text in texts]))


def _file(source: str, names: Sequence[str], download: bool) -> str:
    """The first of these files that the model has."""
    if Path(source).is_absolute():
        if found := next((path for name in names if (path := Path(source, name)).is_file()), None):
            return str(found)
        raise StrettoError(f"The embedding model's folder, {source}, has no {names[-1]}.")
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        for name in names:
            if isinstance(cached := try_to_load_from_cache(source, name), str):
                return cached
        for name in names if download else ():
            try:
                return str(hf_hub_download(source, name))
            except errors.RemoteEntryNotFoundError:
                continue
    except Exception as error:  # the HTTP client's, as well as the library's own
        raise StrettoError(f"The embedding model {source} cannot be fetched ({one_line(str(error))}).") from None
    if download:
        raise StrettoError(f"The embedding model {source} has no {names[-1]}; name one that is in ONNX format.")
    raise StrettoError("The embedding model is not on this machine; `stretto skills index` downloads it.")


def _hosted(endpoint: Endpoint, texts: Sequence[str]) -> Vectors:
    from pydantic_ai.embeddings.openai import OpenAIEmbeddingModel
    from pydantic_ai.exceptions import AgentRunError
    from pydantic_ai.providers.openai import OpenAIProvider

    async def request() -> Vectors:
        async with OpenAIProvider(api_key=endpoint.key or NO_KEY, base_url=endpoint.base_url) as provider:
            model = OpenAIEmbeddingModel(endpoint.model, provider=provider)
            result = await asyncio.wait_for(model.embed(list(texts), input_type="document"), 30)
            return np.array(result.embeddings, np.float32).reshape(len(texts), -1)

    try:
        return asyncio.run(request())
    except (AgentRunError, ValueError, TimeoutError) as error:
        raise StrettoError(f"{endpoint.provider} gave no embeddings ({one_line(str(error)) or 'timeout'}).") from None
