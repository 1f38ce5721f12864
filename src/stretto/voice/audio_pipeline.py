"""The line: pipecat's pipeline, as turns that are heard and words that are said."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from pipecat.audio.turn.smart_turn.base_smart_turn import SmartTurnParams
from pipecat.audio.turn.smart_turn.local_smart_turn_v3 import LocalSmartTurnAnalyzerV3
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.audio.vad.vad_analyzer import VADParams
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.audio.vad_processor import VADProcessor
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor
from pipecat.transports.base_transport import BaseTransport
from pipecat.turns.user_stop import TurnAnalyzerUserTurnStopStrategy
from pipecat.turns.user_turn_processor import UserTurnProcessor
from pipecat.turns.user_turn_strategies import UserTurnStrategies
from pipecat.workers.runner import WorkerRunner

from stretto.core.errors import StrettoError
from stretto.core.text import one_line
from stretto.runtime.concurrency import first, shielded

RATE_IN = 16_000
RATE_OUT = 24_000
ONSET = 0.1  # seconds of speech that silence the assistant
HESITATION = 1.0  # seconds of silence that end a turn which sounds unfinished
WORDLESS = 4.0  # and one in which no word was made out
QUIET_CALL = 900  # and the call
MAX_ERRORS = 5  # of its services, after which a call is ended


class Utterance(NamedTuple):
    text: str  # empty, if it was only a noise
    began: float
    screen: str | None  # the shared screen's latest frame, in base64, if it has changed


class _Tap(FrameProcessor):
    """Shows each frame that goes downstream as it passes, and so in order."""

    def __init__(self, show: Callable[[frames.Frame], None]) -> None:
        super().__init__(enable_direct_mode=True)
        self._show = show

    async def process_frame(self, frame: frames.Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        if direction == FrameDirection.DOWNSTREAM:
            self._show(frame)
        if not isinstance(frame, frames.InputAudioRawFrame):
            await self.push_frame(frame, direction)


class AudioPipeline:
    """Hears and speaks on one call. Making one blocks."""

    def __init__(self, hearing: FrameProcessor, speech: FrameProcessor) -> None:
        ending = TurnAnalyzerUserTurnStopStrategy(
            turn_analyzer=LocalSmartTurnAnalyzerV3(params=SmartTurnParams(stop_secs=HESITATION))
        )
        self._before = _Tap(self._on_heard)
        self._after = _Tap(self._on_played)
        self._stages = [
            VADProcessor(vad_analyzer=SileroVADAnalyzer(params=VADParams(start_secs=ONSET))),
            hearing,
            UserTurnProcessor(user_turn_strategies=UserTurnStrategies(stop=[ending]), user_turn_stop_timeout=WORDLESS),
            self._before,
            speech,
        ]
        self.turns = asyncio.Queue[Utterance]()
        self._failed = False
        self.faults = asyncio.Queue[tuple[str, bool]]()  # of a service, and whether that is the one which hears
        self.taken = asyncio.Event()  # the other side has the floor
        self.audible = False  # our words can be heard
        self._words = list[str]()
        self._began = 0.0
        self._errors = list[str]()
        self._screen: str | None = None
        self._said = asyncio.Event()
        self._started = asyncio.Event()
        self.over = asyncio.Event()

    @asynccontextmanager
    async def open(self, transport: BaseTransport, hang_ups: tuple[str, ...]) -> AsyncIterator[None]:
        worker = PipelineWorker(
            Pipeline([transport.input(), *self._stages, transport.output(), self._after]),
            params=PipelineParams(audio_in_sample_rate=RATE_IN, audio_out_sample_rate=RATE_OUT),
            enable_rtvi=False,
            enable_turn_tracking=False,
            idle_timeout_secs=QUIET_CALL,
        )
        worker.add_event_handler("on_pipeline_error", self._on_error)
        for event in hang_ups:
            transport.add_event_handler(event, lambda *_: self.over.set())
        await (runner := WorkerRunner(handle_sigint=False)).add_workers(worker)
        running = asyncio.ensure_future(runner.run())
        running.add_done_callback(lambda _: self.over.set())
        try:
            await first(self._started.wait(), self.ended())
            await self._before.push_frame(frames.OutputTransportMessageUrgentFrame({"type": "ready"}))
            yield
        finally:
            await runner.cancel()
            await shielded(asyncio.wait([running], timeout=5))

    async def ended(self) -> None:
        await self.over.wait()
        if self._failed or (self._errors and not self._started.is_set()):
            raise StrettoError(f"The call failed ({self._errors[-1]}); check the address and key of that service.")

    async def say(self, words: AsyncIterator[str]) -> None:
        """Returns once they have been played. Cancel it when the floor is taken, which has silenced them."""
        self.audible = False
        self._said.clear()
        await self._before.push_frame(frames.LLMFullResponseStartFrame())
        async for text in words:
            await self._before.push_frame(frames.LLMTextFrame(text))
        await self._before.push_frame(frames.LLMFullResponseEndFrame())
        await self._said.wait()

    async def hush(self) -> None:
        await self._before.push_frame(frames.InterruptionFrame())

    def _on_heard(self, frame: frames.Frame) -> None:
        match frame:
            case frames.UserStartedSpeakingFrame():
                self._began = time.monotonic()
                self.taken.set()
            case frames.TranscriptionFrame(text=text):
                self._words.append(text)
            case frames.UserStoppedSpeakingFrame():
                text = " ".join(" ".join(self._words).split())
                self._words = []
                self.turns.put_nowait(Utterance(text if any(map(str.isalnum, text)) else "", self._began, self._screen))
                self._screen = None if text else self._screen
                self.taken.clear()
            case frames.InputTransportMessageFrame(message={"type": "screen", "data": str(data)}):
                self._screen = data or None

    def _on_played(self, frame: frames.Frame) -> None:
        if isinstance(frame, frames.StartFrame):
            self._started.set()
        elif isinstance(frame, frames.BotStartedSpeakingFrame):
            self.audible = True
        elif isinstance(frame, frames.LLMFullResponseEndFrame):
            self._said.set()

    def _on_error(self, _: Any, frame: frames.ErrorFrame) -> None:
        cause = frame.exception and frame.exception.__cause__  # such as the last of several attempts
        self._errors.append(one_line(str(cause or frame.error).removeprefix("Unknown error occurred: ")))
        lasting = re.search(r"code: 40[134]", frame.error) or (frame.processor and not frame.processor.is_usable)
        self.faults.put_nowait((self._errors[-1], frame.processor is self._stages[1]))
        if len(self._errors) >= MAX_ERRORS or lasting:
            self._failed = True
            self.over.set()
