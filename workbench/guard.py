"""What every request passes first: the Host check, the password, and the policy for browsers."""

from __future__ import annotations

import base64
import hmac
import ipaddress
import re
import unicodedata
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from core.support.errors import SettingError

_POLICY = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'self'"
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="paracap", charset="UTF-8"'}
_SIGN_IN = (  # a browser may not ask for a password inside another site's frame
    "<!doctype html><title>paracap</title><p>paracap needs its password, under any user name. "
    '<a href="/" target="_blank">Sign in, in a new tab</a>.'
)
_SITE = re.compile(r"(https?://(?:\*\.)?[a-z0-9-]+(?:\.[a-z0-9-]+)*(?::[0-9]{1,5})?)/?")


def is_loopback(host: str) -> bool:
    return host == "localhost" or (_is_address(host) and ipaddress.ip_address(host).is_loopback)


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _name_in(address: str) -> str:
    try:
        return urlsplit(address).hostname or ""
    except ValueError:
        return ""


def framing_site(text: str) -> str:
    """As the policy names it."""
    if not (site := _SITE.fullmatch(text.lower())):
        raise SettingError(
            f"--allow-frame takes a site without a path, such as https://example.org; got {text!r}"
        )
    return site[1]


def _comparable(password: str) -> bytes:
    """An accent is the same whether a keyboard makes one character of it or two."""
    return unicodedata.normalize("NFC", password).encode(errors="surrogateescape")


def _given_password(headers: Headers) -> bytes:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    try:
        pair = base64.b64decode(token) if scheme.lower() == "basic" else b""
    except ValueError:
        return b""
    return _comparable(pair.partition(b":")[2].decode(errors="surrogateescape"))


class Guard:
    """Another site can point its own name at this machine, so only known names are served."""

    def __init__(
        self,
        app: ASGIApp,
        names: Collection[str],
        any_address: bool,
        password: str | None = None,
        frames: Collection[str] = (),
    ) -> None:
        self._app, self._any_address = app, any_address
        self._names = {name.lower() for name in names}
        self._password = None if password is None else _comparable(password)
        self._policy = " ".join([_POLICY, *frames])

    def _is_known(self, host: str) -> bool:
        return is_loopback(host) or host in self._names or (self._any_address and _is_address(host))

    def _is_from_own_page(self, headers: Headers) -> bool:
        """A browser that has signed in would also sign the calls that another site's page makes."""
        origin = headers.get("origin")
        return (
            origin is None
            or origin.partition("://")[2] == headers["host"]
            or _name_in(origin) in self._names  # a proxy may have changed Host
        )

    def _refusal(self, headers: Headers) -> Response | None:
        if not self._is_known(_name_in(f"//{headers.get('host', '')}")):
            return PlainTextResponse(
                "Unknown host name; start paracap with --allow-host NAME.", 400
            )
        if self._password is None:
            return None
        if not self._is_from_own_page(headers):
            return PlainTextResponse(
                "This call is from another site's page; see --allow-host.", 403
            )
        if not hmac.compare_digest(_given_password(headers), self._password):
            return HTMLResponse(_SIGN_IN, 401, _CHALLENGE)
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).append("Content-Security-Policy", self._policy)
            await send(message)

        refusal = None if scope["type"] == "lifespan" else self._refusal(Headers(scope=scope))
        await (refusal or self._app)(scope, receive, send_with_policy)
