"""What is served that is not an operation's JSON: the dashboard, a receipt as a page, and Prometheus' text."""

import pathlib
from functools import partial
from typing import Annotated

from fastapi import FastAPI, Path, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, PlainTextResponse

from stretto.api import reports, watching
from stretto.api.operations import in_thread
from stretto.core import shapes
from stretto.core.errors import NotFound
from stretto.core.events import Json
from stretto.ledger.book import Book
from stretto.web.metrics import exposition

NO_SNIFFING = {"X-Content-Type-Options": "nosniff"}
STATIC = pathlib.Path(__file__).with_name("static")
PAGE = NO_SNIFFING | {
    "Content-Security-Policy": "default-src 'self'; connect-src 'self' ws://127.0.0.1:*; "  # a call has its own port
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
    "Referrer-Policy": "same-origin",
}


def add_pages(app: FastAPI, book: Book, guarded: Json) -> None:
    @app.get("/", response_model=dict[str, str])
    def health(request: Request) -> Response:
        """Say that the server is up. This alone needs no token. A browser that has one gets the dashboard."""
        if "text/html" in request.headers.get("accept", ""):
            if request.scope["trusted"]:
                return FileResponse(STATIC / "index.html", headers=PAGE)
            return PlainTextResponse("The token is missing or wrong. Open the link that `stretto serve` printed.")
        return JSONResponse({"status": "ok", "service": "stretto"})

    @app.get("/static/{name}", include_in_schema=False)
    def static(name: str) -> Response:
        if (path := STATIC / name) not in STATIC.iterdir():
            raise NotFound("The dashboard has no such file.")
        return FileResponse(path, headers=PAGE)

    @app.get("/metrics/prometheus", response_class=PlainTextResponse, **guarded)
    async def prometheus() -> Response:
        """Give the figures of runs, tasks and agents in Prometheus' text format."""
        return Response(await in_thread(partial(exposition, book)), media_type="text/plain; version=0.0.4")

    @app.get("/runs/{run_id}/figures/{name}", include_in_schema=False)
    def figure(run_id: Annotated[shapes.Id, Path()], name: str) -> Response:
        if name not in watching.figures(book.store, run_id):
            raise NotFound("The run has no such figure.")
        return FileResponse(book.store.home.files(run_id) / name, headers=NO_SNIFFING)

    @app.get("/runs/{run_id}/receipt", response_class=HTMLResponse, **guarded)
    async def receipt(run_id: Annotated[shapes.Id, Path()]) -> Response:
        """Give a run's receipt as a self-contained page."""
        return HTMLResponse(await in_thread(lambda: reports.render(reports.receipt(book.store, run_id), "html")))
