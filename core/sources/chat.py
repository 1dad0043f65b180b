"""One question about one photo to an OpenAI-compatible server.

The photo goes only to the address that the operator gave: there is no default, and no redirect is
followed. The key is read from the environment at each call, and is in no error or result.
"""

from __future__ import annotations

import base64
import io
import json
import os
import re
import warnings
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import openai
from PIL import Image

from core.support.errors import ParacapError, ParacapWarning, SettingError, first_line

TIMEOUT_VARIABLE = "PARACAP_TIMEOUT"
_TIMEOUT = 180  # seconds for one reply
_RETRIES = 3  # after a 429, a 5xx or a time-out; the client waits as long as the server asks
_SIDE = 1024  # of the photo that is sent


def address_of(base_url: str | None) -> str:
    address = (base_url or os.environ.get("OPENAI_BASE_URL", "")).strip().rstrip("/")
    example = "such as http://localhost:11434/v1 for Ollama"
    if not address:
        raise SettingError(
            f"openai: models need the server's address in --base-url or OPENAI_BASE_URL, {example}"
        )
    try:
        parts = urlsplit(address)
        is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_address = False
    if not is_address or not address.isprintable():
        raise SettingError(f"the base URL must be an http or https address, {example}")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise SettingError("the base URL may hold no password or query; set OPENAI_API_KEY instead")
    return address


def _key() -> str:
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise SettingError("OPENAI_API_KEY holds a character that no key has")
    return key


def _timeout() -> float:
    given = os.environ.get(TIMEOUT_VARIABLE) or str(_TIMEOUT)
    if not re.fullmatch(r"\d{1,6}(\.\d+)?", given) or not float(given):
        raise SettingError(f"{TIMEOUT_VARIABLE} must be a number of seconds; got {given!r}")
    return float(given)


def _hidden(text: str) -> str:
    """Local servers take any word as a key, and such a word is no secret."""
    key = _key()
    return text if (key.isalpha() and len(key) < 12) or not key else text.replace(key, "[key]")


def photo_part(image: Image.Image) -> dict[str, Any]:
    """A JPEG of the pixels alone: no place, date or file name goes with it."""
    small, buffer = image.convert("RGB"), io.BytesIO()
    small.info = {}
    small.thumbnail((_SIDE, _SIDE))
    small.save(buffer, "JPEG", quality=90)
    url = "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
    return {"type": "image_url", "image_url": {"url": url}}


@dataclass(frozen=True)
class Reply:
    text: str
    is_cut: bool  # at the limit of tokens
    first_tokens: tuple[tuple[str, float], ...]  # the likeliest, with log-probabilities, if given

    @classmethod
    def of(cls, choice: dict[str, Any]) -> Reply:
        content = (choice.get("message") or {}).get("content") or ""
        if isinstance(content, list):
            content = "".join(part.get("text", "") for part in content)
        text = re.sub(r"(?s)^.*</think>|<think>.*", "", content).replace("\ufffd", "")
        tokens = (choice.get("logprobs") or {}).get("content") or [{}]
        likeliest = tokens[0].get("top_logprobs") or ()
        return cls(
            _hidden(text).strip(),
            choice.get("finish_reason") in ("length", "content_filter"),
            tuple((str(one["token"]), float(one["logprob"])) for one in likeliest),
        )


class _Refused(ParacapError):
    """The server finds fault with the request."""


class Chat:
    def __init__(self, model: str, address: str) -> None:
        self._model, self._address = model, address
        self._refused: frozenset[str] = frozenset()  # options that this server does not take
        self._client = openai.OpenAI(
            base_url=address,
            api_key="none",
            max_retries=_RETRIES,
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )

    def ask(self, photo: dict[str, Any], text: str, **options: Any) -> list[Reply]:
        """An option that the server refuses is left out, and stays out if that helps."""
        content, refused = [photo, {"type": "text", "text": text}], self._refused
        while True:
            sent = {name: value for name, value in options.items() if name not in refused}
            if "max_tokens" in refused:
                sent["max_completion_tokens"] = options["max_tokens"]
            try:
                replies = self._send([{"role": "user", "content": content}], sent)
                break
            except _Refused as error:
                if not (blamed := _blamed(str(error), sent)):
                    raise
                refused |= blamed
        for name in sorted((refused - self._refused) & {"seed", "temperature", "top_p"}):
            warnings.warn(
                f"{name} has no effect: the server refuses it", ParacapWarning, stacklevel=2
            )
        self._refused |= refused
        return replies

    def _send(self, messages: Any, options: dict[str, Any]) -> list[Reply]:
        """Causes are dropped from errors, since they hold the request's headers."""
        server, seconds = f"the server at {self._address}", _timeout()
        client = self._client.with_options(api_key=_key() or "none", timeout=seconds)
        try:
            body = client.chat.completions.with_raw_response.create(
                model=self._model, messages=messages, **options
            ).content
        except openai.APITimeoutError:
            raise ParacapError(
                f"{server} gave no reply in {seconds:g} seconds; {TIMEOUT_VARIABLE} allows more"
            ) from None
        except openai.APIConnectionError:
            raise ParacapError(f"{server} cannot be reached") from None
        except openai.APIStatusError as error:
            status = error.status_code
            kind = _Refused if status in (400, 422) else ParacapError
            raise kind(f"{server} answered {status}: {_reason(error)}") from None
        try:
            return [Reply.of(choice) for choice in json.loads(body)["choices"] or ()]
        except (AttributeError, LookupError, TypeError, ValueError):
            raise ParacapError(
                f"{server} did not answer as a chat server does; its address often ends in /v1"
            ) from None


def _reason(error: openai.APIStatusError) -> str:
    if error.status_code in (401, 403):  # such a message may quote a part of the key
        return "it does not accept OPENAI_API_KEY" if _key() else "it needs OPENAI_API_KEY"
    if 300 <= error.status_code < 400:
        return "a redirect, which a photo does not follow; give the final address"
    message = error.body.get("message") if isinstance(error.body, dict) else None
    return " ".join(_hidden(str(message or error.body or first_line(error))).split())[:300]


def _blamed(message: str, sent: dict[str, Any]) -> set[str]:
    """The options that an error may be about. Servers that refuse `n` or logprobs seldom name it."""
    named = {
        name
        for name in sent.keys() & {"seed", "temperature", "top_p"}
        if re.search(rf"\b{name}\b", message)
    }
    if "max_tokens" in sent and "max_completion_tokens" in message:
        named.add("max_tokens")
    return named or sent.keys() & {"n", "logprobs", "top_logprobs"}
