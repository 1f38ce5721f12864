"""The desktop's helper: a virtual display, which only those who have its cookie can use."""

import asyncio
import base64
import io
import os
import struct
import subprocess
import sys
from pathlib import Path

from PIL import ImageGrab

from stretto.computer_use.serving import serve
from stretto.core.text import last_line

WIDTH = 1280
HEIGHT = 800
BUTTONS = {"left": 1, "middle": 2, "right": 3}
_NAMES = "Return Escape Tab BackSpace Delete Home End Up Down Left Right space"
KEYS = {name.lower(): name for name in _NAMES.split()} | {"enter": "Return", "esc": "Escape", "del": "Delete"}
WINDOW_SECONDS = 15
SETTLE_SECONDS = 0.3  # for programs to draw what they were just given
ANY_HOST = 65535


class Desktop:
    def __init__(self, folder: Path) -> None:
        self._log = folder / "programs.log"

    async def launch(self, command: str) -> str:
        before = await self._windows()
        with self._log.open("wb") as log:
            program = subprocess.Popen(command, shell=True, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        for _ in range(WINDOW_SECONDS * 10):
            if new := await self._windows() - before:
                await _xdotool("mousemove", "--window", min(new), 10, 10)  # the keyboard follows the pointer
                return "Its window is open."
            if program.poll():
                raise OSError(
                    f"It ended with {program.returncode} ({last_line(self._log.read_text(errors='replace'))})."
                )
            await asyncio.sleep(0.1)
        return f"It has opened no window in {WINDOW_SECONDS} s."

    async def screenshot(self) -> str:
        await asyncio.sleep(SETTLE_SECONDS)
        ImageGrab.grab(xdisplay=os.environ["DISPLAY"]).save(image := io.BytesIO(), "PNG")
        return base64.b64encode(image.getvalue()).decode()

    async def click(self, x: int, y: int, button: str, times: int) -> None:
        await _xdotool(*_move(x, y), "click", "--repeat", times, "--delay", 50, BUTTONS[button])

    async def drag(self, x: int, y: int, to_x: int, to_y: int) -> None:
        halfway = _move((x + to_x) // 2, (y + to_y) // 2)
        await _xdotool(*_move(x, y), "mousedown", 1, *halfway, "sleep", 0.1, *_move(to_x, to_y), "mouseup", 1)

    async def scroll(self, x: int, y: int, down: int) -> None:
        button = 5 if down > 0 else 4  # the wheel's two directions
        clicks = ("click", "--repeat", abs(down), "--delay", 10, button) if down else ()
        await _xdotool(*_move(x, y), *clicks)

    async def type(self, text: str) -> None:
        await _xdotool("type", "--file", "-", given=text)  # not as an argument, which others could read

    async def key(self, keys: str) -> None:
        for each in keys.split():  # one at a time, or a word among them could be taken for a command
            if said := await _xdotool("key", "--", "+".join(KEYS.get(name.lower(), name) for name in each.split("+"))):
                raise ValueError(f"{each[:60]!r} is not a key ({last_line(said)}); write it like Return or ctrl+s.")

    async def _windows(self) -> set[str]:
        return set(filter(str.isdecimal, (await _xdotool("search", "--onlyvisible", "--maxdepth", 1, "")).split()))


def _move(x: int, y: int) -> tuple[object, ...]:
    if not (0 <= x < WIDTH and 0 <= y < HEIGHT):
        raise ValueError(f"({x}, {y}) is off the screen, which is {WIDTH} by {HEIGHT}.")
    return "mousemove", x, y


async def _xdotool(*words: object, given: str = "") -> str:
    pipe = subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        "xdotool", *map(str, words), stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT
    )
    try:
        said = (await process.communicate(given.encode()))[0].decode(errors="replace")
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode and words[0] != "search":
        raise OSError(f"xdotool failed ({last_line(said)}).")
    return said


def _main(folder: Path) -> None:
    fields = b"", b"", b"MIT-MAGIC-COOKIE-1", os.urandom(16)
    (cookie := folder / "cookie").write_bytes(
        struct.pack(">H", ANY_HOST) + b"".join(struct.pack(">H", len(each)) + each for each in fields)
    )
    flags = ["-displayfd", "1", "-auth", str(cookie), "-screen", "0", f"{WIDTH}x{HEIGHT}x24", "-noreset"]
    display = subprocess.Popen(["Xvfb", *flags, "-nolisten", "tcp"], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    if not (display.stdout and (number := display.stdout.readline().decode().strip())):
        raise SystemExit("Xvfb did not start")
    os.environ |= {
        "DISPLAY": f":{number}",
        "XAUTHORITY": str(cookie),
        "XDG_CONFIG_HOME": str(folder),
        "LC_CTYPE": "C.UTF-8",
    }
    try:
        asyncio.run(serve(Desktop(folder)))
    finally:
        display.terminate()


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
