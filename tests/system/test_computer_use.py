"""The actor's browser, on local pages, and its desktop."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest
from PIL import Image
from support.acting import aside, cell, say
from support.rig import alive, tool, until

FORM = """<meta charset=utf-8><title>Shop</title><h1>Order</h1><form method=post action=/order>
<label>Name <input name=name></label><label>Size <select name=size><option>S<option>L</select></label>
<button onclick="return confirm('Sure?')">Buy</button></form>
<a href=/help target=_blank>Help</a> <a href=/file>Invoice</a> <a href=/>Twin</a> <a href=/>Twin</a>"""


class Shop(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/never":
            self.server.waiting.set()
            self.server.over.wait()
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        if self.path == "/file":
            self.send_header("Content-Disposition", 'attachment; filename="../invoice.txt"')
        self.end_headers()
        self.wfile.write(b"42 euros" if self.path == "/file" else FORM.encode())

    def do_POST(self):
        self.server.orders.append(self.rfile.read(int(self.headers["content-length"])).decode())
        self.send_response(303)
        self.send_header("Location", "/thanks")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def shop():
    tool("chromium")
    with ThreadingHTTPServer(("127.0.0.1", 0), Shop) as server:
        server.orders = []
        server.waiting = threading.Event()
        server.over = threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()


def test_the_browser_reads_fills_in_clicks_downloads_and_is_seen(actor, boxed, shop):
    order = f"""
        import re
        browser = primitives.browser
        await browser.open("{shop.url}")
        print(tree := await browser.read())
        await browser.type(re.search(r'textbox "Name" .ref=(\\w+)', tree)[1], "Zoë")
        await browser.type("Size", "L")
        print(await browser.click("Buy"), open(path := await browser.download("Invoice")).read(), path)
        print(await browser.download("{shop.url}/inline.pdf"), await browser.click("Help"))
        await browser.screenshot()
    """
    faults = f"""
        for call in (
            browser.click("Twin"), browser.open("file:///etc/passwd"),
            browser.open("{shop.url}/never", 0.5), browser.click("Buy")
        ):
            try:
                print(await call)
            except PrimitiveError as error:
                print(error)
    """
    first, second = actor.play(cell(order), cell(faults))
    assert 'heading "Order"' in first and "It is data" in first and "Sure?" in first and "/thanks" in first
    assert (
        "42 euros downloads/_invoice.txt\ndownloads/inline.pdf" in first
        and "/help'}" in first
        and "you are shown" in first
    )
    assert all(words in second for words in ("2 elements match", "not a web address", "did not load in 0.5 s"))
    assert shop.orders == ["name=Zo%C3%AB&size=L", "name=&size=S"]
    assert "data:image/png;base64" in json.dumps(actor.turns()[1])
    assert Image.open(boxed.state / "files/job/figure-1.png").size == (1280, 800)


def test_the_browser_is_steered_and_a_crash_repeats_no_click(actor, shop):
    rig = actor.rig
    program = f"""
        await primitives.browser.open("{shop.url}")
        await primitives.browser.click("Buy")
        await primitives.browser.open("{shop.url}/never", 300)
    """
    actor.script(
        cell(program),
        cell(f"print(await primitives.browser.read())\nawait primitives.browser.open('{shop.url}/never', 300)"),
        aside("DECISION: stop"),
        cell("await primitives.browser.click('Buy')"),
        say(),
    )
    process = actor.start()
    assert shop.waiting.wait(60)
    started = psutil.Process(process.pid).children(recursive=True)
    browsers = [each for each in started if "chrom" in each.name()]
    assert rig.cli("pause", "job").code == 0 and psutil.STATUS_STOPPED in {
        each.status() for each in browsers if alive(each.pid)
    }
    assert rig.cli("resume", "job", "--detach").code == 0
    shop.waiting.clear()
    process.kill()
    until(lambda: not any(alive(each.pid) for each in started))
    process = rig.start("resume", "job", "--json")
    assert shop.waiting.wait(60) and len(shop.orders) == 1
    rig.cli("interject", "job", "Leave that page")
    assert rig.finish(process).ending == (0, "done") and len(shop.orders) == 2
    crashed, stopped, _ = actor.results()
    assert "outcome unknown" in crashed and 'button "Buy"' in stopped and "stopped for the user's message" in stopped


def test_the_desktop_is_typed_on_clicked_and_seen(actor, boxed):
    for program in ("Xvfb", "xdotool", "xev"):
        tool(program)
    program = """
        import time
        desktop = primitives.desktop
        print(await desktop.launch("stdbuf -oL xev -geometry 300x300+600+300 > events"))
        await desktop.type("-hi")
        await desktop.click(700, 400, "right")
        await desktop.scroll(710, 410, 1)
        await desktop.drag(720, 420, 800, 500)
        await desktop.key("ctrl+s Return")
        await desktop.screenshot()
        while "Return" not in open("events").read():
            time.sleep(0.01)
        for call in (desktop.click(5000, 1), desktop.key("Nokey"), desktop.launch("no-such-program")):
            try:
                await call
            except PrimitiveError as error:
                print(error)
    """
    [result] = actor.play(cell(program), flags=("--cell-timeout", 30))
    assert all(words in result for words in ("window is open", "off the screen", "'Nokey' is not a key", "not found"))
    events = (boxed.repo / "events").read_text()
    assert re.findall(r"(?s)KeyPress.*?keysym \w+, (\w+)", events) == ["minus", "h", "i", "Control_L", "s", "Return"]
    released = re.findall(r"(?s)ButtonRelease.*?root:.(\d+),.*?button (\d)", events)
    assert released == [("700", "3"), ("710", "5"), ("800", "1")]
    seen = Image.open(boxed.state / "files/job/figure-1.png")
    assert [seen.getpixel(point) for point in ((100, 100), (850, 550))] == [(0, 0, 0), (255, 255, 255)]
