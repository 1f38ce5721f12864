"""From the end of a turn to the first audio, and from talking over the assistant to its silence.

With VOICE_MODEL set, as to ollama:smollm2:135m, also the whole path with local models, stage by stage.
"""

import json
import operator
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from figures import row
from support.acting import Actor, aside
from support.model_server import ModelServer
from support.providers import configure
from support.rig import Rig, until
from support.serving import TOKEN, Server
from support.system.calling import CACHE, RATE, Caller, Speech, spoken

TURNS = 30
ACTIONS = 20
CHAT = "a colleague of"
WORK = "import time\nwhile True:\n    await primitives.user.tell('Still going')\n    time.sleep(1)"
QUESTION = "Which day comes after Monday?"


def summary(name, seconds, at_most=None):
    row(name, statistics.median(seconds) * 1000, "ms", at_most=at_most)


def dial(rig, actor, voice, speech=None):
    configure(rig, assistant={"model": actor.model, "consolidate_every": 200}, voice=voice, skills={"store": False})
    rig.env |= {"STRETTO_TOKEN": TOKEN, "HF_HOME": str(CACHE), "HF_HUB_OFFLINE": "1"}
    (server := Server(rig))("POST", "/chat/messages", {"text": "Start"})
    until(lambda: actor.turns())
    call = server("POST", "/chat/calls").json
    (caller := Caller(call["url"], speech)).id = call["id"]
    return server, caller


def ask(caller, text):
    """Returns when the first audio of the answer came."""
    caller.say(text)
    return until(lambda: next((at for at, _ in caller.audio[-200:] if at > caller.ended), None))


def instant(rig, actor, busy):
    start = {"calls": [["act", json.dumps({"request": f"Job {n}"})] for n in range(ACTIONS)], "match": CHAT}
    thinking = {"calls": [["wait", "{}"]], "match": CHAT, "times": -1, "delay": 2 * busy}
    work = {"tool": "python", "args": {"code": WORK}, "times": -1}
    actor.script(*[start] * busy, thinking, work, aside("Long, as answers go.", times=-1))
    server, caller = dial(rig, actor, {"hearing": "openai", "speech": "openai"}, speech := Speech(actor.server))
    until(lambda: sum(bool(each["progress"]) for each in server("GET", "/chat").json["actions"]) == ACTIONS * busy, 120)
    ask(caller, "Hello")
    added = []
    whole = []
    silenced = []
    firsts = []
    for _ in range(TURNS):
        time.sleep(0.5)
        events = len(caller.events)
        first = ask(caller, "Go on")
        added.append(first - speech.heard_at[-1])
        whole.append(first - caller.ended)
        firsts.append(first + time.time() - time.monotonic())
        silenced.append(caller.events[events][0] - caller.began)
    voice = f"Voice, {'busy' if busy else 'idle'}"
    ends = [each["at"] for each in server("GET", f"/runs/{caller.id}/export").json["events"] if each["kind"] == "heard"]
    summary(f"{voice}: from the end of a turn until the first audio", map(operator.sub, firsts, ends[-TURNS:]), 100)
    summary("The same, with the judging of that end", added)
    summary("The same, from the user's last sound", whole)
    summary(f"{voice}: from talking over it until it is silenced", silenced, 300)


def local(rig, actor, model):
    from stretto.voice import whisper

    whisper.folder_of(whisper.DEFAULT)
    actor.script({"calls": [["wait", "{}"]], "times": -1})
    _, caller = dial(rig, actor, {"model": model})
    whole = []
    for _ in range(1 + TURNS // 3):
        whole.append(ask(caller, QUESTION) - caller.ended)
        until(lambda: time.monotonic() - caller.audio[-1][0] > 3, 120)
    caller.hang_up()
    summary("Voice, with local models: from the user's last sound until the first audio", whole[1:], 1000)
    stages(model)


def stages(model):
    """Each by itself."""
    import httpx
    from faster_whisper import WhisperModel

    from stretto.app.assistant.voice_calls import THREADS
    from stretto.models.providers import OLLAMA_URL
    from stretto.voice import whisper

    hearing = WhisperModel(str(whisper.folder_of(whisper.DEFAULT)), compute_type="int8", cpu_threads=THREADS)
    audio = spoken(QUESTION).astype("float32") / 32768
    options = {"beam_size": 1, "without_timestamps": True}
    asked = {"model": model.partition(":")[2], "messages": [{"role": "user", "content": QUESTION}], "max_tokens": 12}
    for name, work in {
        f"Whisper, on {len(audio) / RATE:.1f} s": lambda: list(hearing.transcribe(audio, language="en", **options)[0]),
        f"{model}, for 12 tokens": lambda: httpx.post(f"{OLLAMA_URL}/chat/completions", json=asked).raise_for_status(),
        "Piper, for a sentence of 6 words": lambda: spoken.__wrapped__("The day after Monday is Tuesday."),
    }.items():
        times = []
        for _ in range(TURNS // 3):
            began = time.monotonic()
            work()
            times.append(time.monotonic() - began)
        summary(f"Of that, {name}", times)


def main():
    for measure, argument in (
        (instant, False),
        (instant, True),
        *((local, each) for each in os.environ.get("VOICE_MODEL", "").split()),
    ):
        with tempfile.TemporaryDirectory() as folder, ModelServer() as models:
            try:
                measure(rig := Rig(Path(folder)), Actor(rig, models, "openai"), argument)
            finally:
                rig.close()


if __name__ == "__main__":
    main()
