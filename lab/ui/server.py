"""Around the pages: the owner's link, the cookies that remember it, and upkeep."""

import hashlib
import secrets
import threading
import time
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import quote, urlencode

from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from streamlit import config

from lab.errors import EXPECTED
from lab.sharing import Quota, expire_visitors, is_owner_secret, owner_secret
from lab.trash import Trash
from lab.workflows.demo import demo_samples, install_demo
from lab.workspace import DEFAULT

VISITOR_COOKIE = "defect_lab_visitor"
COOKIE_SECONDS = 365 * 24 * 3600
UPKEEP_SECONDS = 600


def owner_cookie() -> str:
    """Browsers share cookies between ports, so each workspace has a name of its own."""
    return f"defect_lab_{hashlib.sha256(bytes(DEFAULT.home)).hexdigest()[:8]}"


async def _identify(request: Request, call_next: RequestResponseEndpoint) -> Response:
    def remember(response: Response, name: str, value: str) -> Response:
        secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
        response.set_cookie(
            name, value, COOKIE_SECONDS, httponly=True, samesite="lax", secure=secure
        )
        return response

    key = request.query_params.get("key")
    if key and is_owner_secret(key, DEFAULT):
        # Away from the secret at once: pages put their state in the address, and people share that.
        rest = urlencode([item for item in request.query_params.multi_items() if item[0] != "key"])
        page = quote(request.url.path.rpartition("/")[2])
        target = f"./{page}?{rest}" if rest else f"./{page}"
        return remember(RedirectResponse(target, 303), owner_cookie(), key)
    if request.method in ("PUT", "POST") and "/upload_file/" in request.url.path:
        size, limit = request.headers.get("content-length", ""), Quota.configured().upload_mb
        too_large = not size.isdecimal() or int(size) > (limit + 1) * 2**20
        if too_large and not is_owner_secret(request.cookies.get(owner_cookie()), DEFAULT):
            return PlainTextResponse(f"A visitor may upload {limit} MB.", 413)
    response = await call_next(request)
    if VISITOR_COOKIE not in request.cookies and "text/html" in request.headers.get("accept", ""):
        remember(response, VISITOR_COOKIE, secrets.token_urlsafe(24))
    return response


MIDDLEWARE = [Middleware(BaseHTTPMiddleware, dispatch=_identify)]


def _upkeep() -> None:
    with suppress(*EXPECTED):  # The home page tries again, and shows the cause.
        demo_samples()  # First, since the home page waits for them.
        install_demo()
    while True:
        with suppress(*EXPECTED):
            expire_visitors(DEFAULT)
            for home in (DEFAULT.home, *DEFAULT.home.glob("visitors/*")):
                Trash(home).expire()
        time.sleep(UPKEEP_SECONDS)


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    # Before any page's thread starts: two threads that import torch at once can trip each other.
    from lab.workflows import studio  # noqa: F401

    base = config.get_option("server.baseUrlPath").strip("/")
    address = f"http://127.0.0.1:{config.get_option('server.port')}/"
    if base:
        address += f"{base}/"
    link = f"{address}?key={quote(owner_secret(DEFAULT))}"
    print(f"\n  Open the lab as its owner. Keep this link to yourself:\n\n  {link}\n", flush=True)
    if config.get_where_defined("server.headless").endswith("config.toml"):
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
    threading.Thread(target=_upkeep, daemon=True).start()
    yield
