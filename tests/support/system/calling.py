"""The far end of a call: a voice, an ear, and hosted speech services that answer at once."""

import base64
import io
import json
import os
import threading
import time
import wave
from contextlib import suppress
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import soxr
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from support.rig import until

RATE = 16_000
PACKET = 320
HUM = (np.sin(np.arange(8000) / 10) * 8000).astype(np.int16).tobytes()
CACHE = Path(os.environ.get("HF_HOME") or Path.home() / ".cache/huggingface")
WHISPER = CACHE / "assets/stretto/openai--whisper-tiny"


def require_models():
    if not (WHISPER.exists() and list(CACHE.glob("hub/models--rhasspy--piper-voices"))):
        pytest.skip("the speech models are not here; .ci/run shows how to fetch them")


@cache
def _piper():
    from piper import PiperVoice

    require_models()
    return PiperVoice.load(next(CACHE.glob("hub/models--rhasspy--piper-voices/**/en_US-ljspeech-medium.onnx")))


@cache
def spoken(text):
    """At 16 kHz, without the silence around it, and the same each time."""
    from piper import SynthesisConfig

    chunks = _piper().synthesize(text, SynthesisConfig(noise_scale=0, noise_w_scale=0))
    samples = soxr.resample(np.concatenate([each.audio_int16_array for each in chunks]), 22_050, RATE)
    loud = np.flatnonzero(abs(samples.astype(int)) > 1000)
    return samples[loud[0] : loud[-1]]


def transcribed(audio, rate=24_000):
    from faster_whisper import WhisperModel

    samples = soxr.resample(np.frombuffer(audio, np.int16).astype(np.float32) / 32768, rate, RATE)
    segments, _ = WhisperModel(str(WHISPER), compute_type="int8").transcribe(samples, language="en", temperature=0)
    return " ".join(each.text for each in segments).lower()


def resembles(heard, said):
    """The smallest Whisper mishears words, and not the same ones each time. So half of the letters will do."""
    return SequenceMatcher(None, heard.lower(), said.lower()).ratio() >= 0.5


def seconds_of_speech(samples):
    """From the first loud sample to the last."""
    loudness = abs(samples.astype(int))
    loud = np.flatnonzero(loudness >= loudness.max() / 5)
    return (loud[-1] - loud[0]) / RATE


def _uploaded_sound(form):
    with wave.open(io.BytesIO(form[form.index(b"RIFF") :])) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16)


class Speech:
    """OpenAI's speech services, on the scripted server. It hears what it is told to, and speaks in a hum."""

    def __init__(self, server):
        server.speech = self
        self.hears = []
        self.said = []
        self.heard_at = []
        self.sounds = []  # what it was sent to hear
        self.failing = False

    def __call__(self, path, body):
        if self.failing:
            return 401, "application/json", json.dumps({"error": {"message": "Incorrect API key"}})
        if path.endswith("/transcriptions"):
            self.heard_at.append(time.monotonic())
            self.sounds.append(_uploaded_sound(body))
            return 200, "application/json", json.dumps({"text": self.hears.pop(0) if self.hears else ""})
        self.said.append(text := json.loads(body)["input"].strip())
        return 200, "audio/pcm", HUM * (30 if "Long" in text else 1)


class Caller:
    """It sends audio in real time, silence included."""

    def __init__(self, url, speech=None, telephone=False):
        self.socket = connect(url, open_timeout=120, compression=None, proxy=None)
        self.speech = speech
        self.telephone = telephone
        self.audio = []
        self.events = []
        self.over = threading.Event()
        self.pending = np.zeros(0, np.int16)
        self.began = None
        self.ended = None
        threading.Thread(target=self._listen, daemon=True).start()
        if telephone:
            self.socket.send(json.dumps({"event": "connected", "protocol": "Call", "version": "1.0.0"}))
            self.socket.send(json.dumps({"event": "start", "start": {"streamSid": "MZ1", "callSid": "CA1"}}))
        else:
            until(lambda: self.events or self.over.is_set(), 120)
        threading.Thread(target=self._talk, daemon=True).start()

    def say(self, text, samples=None):
        """A hosted service is told what to hear, so any words do for the sound."""
        if self.speech:
            self.speech.hears.append(text)
        self.began = None
        self.pending = spoken("Book a table for two." if self.speech else text) if samples is None else samples
        until(lambda: not len(self.pending))

    def hang_up(self):
        self.socket.close()

    def _talk(self):
        due = time.monotonic()
        with suppress(WebSocketException):
            while not self.over.wait(max(0, (due := due + PACKET / RATE) - time.monotonic())):
                packet = self.pending[:PACKET]
                if len(packet):
                    self.began = self.began or due - PACKET / RATE
                    self.ended = due
                    self.pending = self.pending[PACKET:]
                self.socket.send(self._encoded(np.pad(packet, (0, PACKET - len(packet)))))

    def _encoded(self, packet):
        if not self.telephone:
            return packet.tobytes()
        import audioop

        payload = base64.b64encode(audioop.lin2ulaw(packet[::2].tobytes(), 2)).decode()
        return json.dumps({"event": "media", "streamSid": "MZ1", "media": {"payload": payload}})

    def _listen(self):
        with suppress(WebSocketException):
            for message in self.socket:
                event = {} if isinstance(message, bytes) else json.loads(message)
                if event.get("event") == "media":
                    assert event["streamSid"] == "MZ1"
                    message = base64.b64decode(event["media"]["payload"])
                sound = isinstance(message, bytes)
                (self.audio if sound else self.events).append((time.monotonic(), message if sound else event))
        self.over.set()
