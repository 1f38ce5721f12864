"""The browser's helper. Its profile is the run's own, and outlasts a crash."""

import asyncio
import base64
import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from playwright.async_api import BrowserContext, Dialog, Error, Locator, Page, async_playwright
from playwright.async_api import TimeoutError as Late

from stretto.hands.serving import serve

PROGRAMS = ("chromium", "chromium-browser", "google-chrome")  # before Playwright's own
FIND_SECONDS, DOWNLOAD_SECONDS = 5, 300
MAX_TREE = 200_000
_CONTROLS = ("button", "link", "textbox", "searchbox", "combobox", "checkbox", "radio", "tab", "menuitem", "option")


class Browser:
    def __init__(self, context: BrowserContext, folder: Path) -> None:
        self._context, self._last, self._dialogs = context, folder / "last-page", list[str]()
        context.set_default_timeout(FIND_SECONDS * 1000)
        context.on("dialog", self._accept)

    async def open(self, url: str, seconds: float) -> dict[str, Any]:
        page = self._context.pages[-1] if self._context.pages else await self._context.new_page()
        try:
            response = await page.goto(_web_address(url), timeout=seconds * 1000, wait_until="domcontentloaded")
        except (Late, asyncio.CancelledError) as error:
            await self._context.new_page()
            await page.close()  # which may be stuck in a script
            raise (
                error if isinstance(error, asyncio.CancelledError) else Error(f"{url} did not load in {seconds:g} s.")
            ) from None
        with suppress(Late):
            await page.wait_for_load_state()
        return await self._where() | {"status": response and response.status}

    async def read(self) -> str:
        tree = await (await self._page()).aria_snapshot(mode="ai", timeout=30_000)
        return tree[:MAX_TREE] + "\n[The rest is left out.]" * (len(tree) > MAX_TREE)

    async def click(self, target: str) -> dict[str, Any]:
        await (await self._find(target)).click(timeout=30_000)
        return await self._where()

    async def type(self, target: str, text: str, submit: bool) -> dict[str, Any]:
        field = await self._find(target)
        await (
            field.select_option(text) if await field.evaluate("node => node.tagName") == "SELECT" else field.fill(text)
        )
        if submit:
            await field.press("Enter", timeout=30_000)
        return await self._where()

    async def download(self, target: str) -> str:
        page = self._context.pages[-1] if "://" in target else await self._page()
        link = None if "://" in target else await self._find(target)
        try:
            async with page.expect_download(timeout=30_000) as started:
                if link:
                    await link.click()
                else:
                    with suppress(Error):  # as which a navigation ends that turns out to be a download
                        await page.goto(_web_address(target), timeout=30_000)
            download = await started.value
            source = await asyncio.wait_for(download.path(), DOWNLOAD_SECONDS)
        except (Late, TimeoutError):
            raise Error(f"{target} gave no download, or it took over {DOWNLOAD_SECONDS} s.") from None
        name = Path(Path(download.suggested_filename).name.lstrip(".")[-150:] or "download")
        (folder := Path("downloads")).mkdir(exist_ok=True)
        names = (folder / f"{name.stem}{f'-{n}' * (n > 1)}{name.suffix}" for n in range(1, 10**6))
        return str(shutil.move(source, next(path for path in names if not os.path.lexists(path))))

    async def screenshot(self) -> str:
        return base64.b64encode(await (await self._page()).screenshot(timeout=30_000)).decode()

    async def _page(self) -> Page:
        """The newest tab. In a browser that has just started, the page that the last one was on."""
        if not self._context.pages or self._context.pages[-1].url == "about:blank":
            if not self._last.exists():
                raise Error("No page is open; open one first.")
            await self.open(self._last.read_text(), 30)
        return self._context.pages[-1]

    async def _find(self, target: str) -> Locator:
        """By a reference from the tree, or else by the name of a control, a label or a text."""
        page, deadline = await self._page(), asyncio.get_running_loop().time() + FIND_SECONDS
        roles: Any = _CONTROLS
        ways = [page.locator(f"aria-ref={target}")] if re.fullmatch(r"(f\d+)?e\d+", target) else []
        for exact in () if ways else (True, False):
            controls, *others = (page.get_by_role(role, name=target, exact=exact) for role in roles)
            for other in others:
                controls = controls.or_(other)
            ways += [controls, page.get_by_label(target, exact=exact), page.get_by_text(target, exact=exact)]
        while asyncio.get_running_loop().time() < deadline:
            for way in ways:
                if (found := await way.filter(visible=True).count()) == 1:
                    return way.filter(visible=True)
                if found:
                    raise Error(f"{found} elements match {target!r}; read the page, and give a reference such as e12.")
            await asyncio.sleep(0.1)
        raise Error(f"Nothing on the page matches {target!r}; read it, and give a reference such as e12.")

    async def _where(self) -> dict[str, Any]:
        page = self._context.pages[-1]
        with suppress(Error):
            await page.wait_for_load_state("domcontentloaded")
        if page.url.startswith("http"):
            self._last.write_text(page.url)
        dialogs, self._dialogs = self._dialogs, []
        return {"url": page.url} | ({"accepted_dialogs": dialogs} if dialogs else {})

    async def _accept(self, dialog: Dialog) -> None:
        self._dialogs = [*self._dialogs[-4:], dialog.message[:200]]
        await dialog.accept()


def _web_address(url: str) -> str:
    if not re.match(r"(?i)https?://", url):
        raise ValueError(f"{url[:100]!r} is not a web address; start it with https://.")
    return url


async def _main(folder: Path) -> None:
    for stale in folder.glob("profile/Singleton*"):  # whose pid may be another's, in the sandbox
        stale.unlink()
    async with async_playwright() as playwright:
        program = next(filter(None, map(shutil.which, PROGRAMS)), playwright.chromium.executable_path)
        if not Path(program).exists():
            raise SystemExit("there is no Chromium; install it, or run `playwright install chromium`")
        context = await playwright.chromium.launch_persistent_context(
            folder / "profile",
            executable_path=program,
            viewport={"width": 1280, "height": 800},
            downloads_path=folder / "incoming",
            env={**os.environ, "XDG_CONFIG_HOME": str(folder), "XDG_CACHE_HOME": str(folder)},
        )
        await serve(Browser(context, folder))


if __name__ == "__main__":
    asyncio.run(_main(Path(sys.argv[1])))
