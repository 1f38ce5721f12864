"""Speech to text, and text to speech. Making one blocks, and the first time downloads its model."""

import os
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, cast

from pipecat.processors.frame_processor import FrameProcessor
from pipecat.transcriptions.language import Language

from stretto.app.assistant.voice_calls import KEYS
from stretto.core.errors import StrettoError
from stretto.core.extras import add_package_command
from stretto.core.text import one_line
from stretto.flows.spec import Spec
from stretto.models.providers import NO_KEY, PROVIDERS, credentials
from stretto.voice import whisper

PIPER_VOICES = "rhasspy/piper-voices"
PIPER_VOICE = "en_US-ljspeech-medium"
_NAMES = {"openai": "OpenAI", "elevenlabs": "ElevenLabs"}


def hearing(spec: Spec) -> FrameProcessor:
    assert spec.calling
    if spec.calling.language not in set(Language):
        raise StrettoError(f"`voice.language` is {spec.calling.language}, which is unknown; write it like en or de.")
    return _service(spec, "stt", spec.calling.hearing, "model", {"language": Language(spec.calling.language)})


def speech(spec: Spec) -> FrameProcessor:
    assert spec.calling
    return _service(spec, "tts", spec.calling.speech, "voice", {})


def piper_voice(name: str = PIPER_VOICE) -> Path:
    """A file, or a voice that is named by its locale, speaker and quality."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if name.endswith(".onnx"):
        return Path(name).expanduser().resolve(strict=True)
    stem = f"{name.partition('_')[0]}/{name.replace('-', '/')}/{name}.onnx"
    for file in (f"{stem}.json", stem):
        path = try_to_load_from_cache(PIPER_VOICES, file)
        path = path if isinstance(path, str) else hf_hub_download(PIPER_VOICES, file)
    return Path(str(path))


def _service(spec: Spec, kind: str, choice: str, chosen: str, settings: dict[str, Any]) -> FrameProcessor:
    name, _, value = choice.partition(":")
    options: dict[str, Any] = {}
    try:
        if name == "whisper":
            value = str(whisper.folder_of(value or whisper.DEFAULT))
            options = {"compute_type": "int8"}
        elif name == "piper":
            value = (path := piper_voice(value or PIPER_VOICE)).stem
            options = {"download_dir": path.parent}
        elif name == "openai":
            found = credentials(name, {}, spec.acting.dotenv)
            names = PROVIDERS[name]
            options = {"api_key": found.get(names.key, NO_KEY), "base_url": found.get(names.url, names.home)}
        else:
            options = {"api_key": os.environ[KEYS[name]]}
        module = import_module(f"pipecat.services.{name}.{kind}")
        service = getattr(module, f"{_NAMES.get(name, name.title())}{kind.upper()}Service")
        made: Any = service(settings=service.Settings(**settings | ({chosen: value} if value else {})), **options)
        if name == "whisper":  # by default it tries again and again on what is unclear, for seconds on end
            made._model.transcribe = partial(
                made._model.transcribe, beam_size=1, temperature=0, without_timestamps=True
            )
    except StrettoError:
        raise
    except ImportError:
        command = add_package_command(f"pipecat-ai[{name}]")
        raise StrettoError(f"{name} needs an extra of pipecat's; install it with `{command}`.") from None
    except Exception as error:  # the hub's, or a library's own
        raise StrettoError(f"{choice} cannot be loaded ({one_line(str(error))}); check it under `voice`.") from None
    return cast(FrameProcessor, made)
