"""Asking an OpenAI-compatible server, with every answer cached as it arrives."""

import json
import os
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from filelock import FileLock

from benchmark import InputError, cache_folder, first_line, hash_value, option, write_whole

Messages = Sequence[Mapping[str, str]]

_USUAL_KEY = "OPENAI_API_KEY"
_CHARACTERS_A_TOKEN = 3.5  # English prose has about 4, but JSON and names take more tokens
# The standard way to give a schema, llama-cpp-python's way, JSON of any shape, and none.
_FORMS = ("json_schema", "json_object with a schema", "json_object", "")
_ABOUT_THE_FORM = re.compile("response.format|schema|json.object|json mode", re.IGNORECASE)

_spent = 0.0  # by this process, which does one run with all its trials


@dataclass(frozen=True)
class ServerOptions:
    base_url: str | None = option(None, "the server, as in http://localhost:8080/v1; there is no default", runtime=True)
    model: str | None = option(None, "the model's name on that server")
    api_key_env: str = option(_USUAL_KEY, "the environment variable that holds the key", runtime=True)
    concurrency: int = option(4, "requests at once", gt=0, runtime=True)
    price_in: float = option(0.0, "the price of a million tokens sent", ge=0, runtime=True)
    price_out: float = option(0.0, "the price of a million tokens written", ge=0, runtime=True)
    max_cost: float | None = option(None, "stop a run once it has spent this much", gt=0, runtime=True)
    max_tokens: int = option(1024, "the longest reply, with any thinking", gt=0)
    schema: bool = option(True, "hold replies to a JSON schema, if the server takes one")
    timeout: float = option(600.0, "seconds to wait for one reply", gt=0, runtime=True)
    retries: int = option(6, "tries after a rate limit or a server's error", ge=0, runtime=True)

    def __post_init__(self) -> None:
        # Options are stored, so none may hold a secret. The messages must not repeat one either.
        address = urlsplit(self.base_url or "http://unset")
        if address.scheme not in ("http", "https") or not address.hostname:
            raise ValueError("base_url: must begin with http:// or https://")
        try:
            _ = address.port
        except ValueError:
            raise ValueError("base_url: its port must be a number") from None
        if "@" in address.netloc or address.query:
            raise ValueError(f"base_url: must hold no password or query; the key goes in {_USUAL_KEY}")
        if not re.fullmatch(r"[A-Za-z_]\w*", self.api_key_env, re.ASCII):
            raise ValueError("api_key_env: must be the name of an environment variable, not the key")


@dataclass(frozen=True)
class Reply:
    text: str
    ending: Literal["whole", "cut off", "refused"]
    tokens_in: int
    tokens_out: int
    is_metered: bool  # the server counted the tokens
    latency: float
    waited: float  # since the reply before it; with several requests at once, less than the latency
    form: str


def guess_tokens(*texts: str) -> int:
    return round(sum(map(len, texts)) / _CHARACTERS_A_TOKEN)


class Server:
    def __init__(self, options: ServerOptions, schema: Mapping[str, Any]) -> None:
        self.options, self.schema = options, schema
        # What this server has been found to take.
        self._form = _FORMS[0] if options.schema else ""
        self._settings: dict[str, float] = {"temperature": 0, "max_tokens": options.max_tokens}
        self._lock = threading.Lock()
        self._last_arrival = 0.0

    def cost(self, tokens_in: float, tokens_out: float) -> float:
        return (tokens_in * self.options.price_in + tokens_out * self.options.price_out) / 1e6

    def check(self) -> None:
        """Tries the address, the key and the model's name with one word, which is none of the user's."""
        import_openai()
        options = self.options
        if not (options.base_url and options.model):
            raise InputError(
                "name a server and its model, as in --set llm.base_url=http://localhost:8080/v1 --set llm.model=NAME"
            )
        if options.max_cost and not (options.price_in or options.price_out):
            raise InputError("max_cost needs price_in and price_out")
        if options.api_key_env != _USUAL_KEY and not self._key:
            raise InputError("the environment variable that api_key_env names is not set")
        self._require_listed()
        probe = Server(options, {})
        probe._form, probe._settings["max_tokens"] = "", 16
        probe._client = self._client.with_options(max_retries=min(options.retries, 2))
        probe._send([{"role": "user", "content": "Hi"}])

    def cached(self, messages: Messages) -> Reply | None:
        with suppress(OSError, ValueError, TypeError):  # a damaged answer is asked for again
            return Reply(**json.loads(self.path_of(messages).read_bytes()))
        return None

    def ask(self, requests: Sequence[Messages]) -> Iterator[tuple[int, Reply, bool]]:
        """As they arrive: the number of each request, its reply, and whether that was in the cache."""
        new: dict[Path, list[int]] = {}
        for number, messages in enumerate(requests):
            if reply := self.cached(messages):
                yield number, reply, True
            else:
                new.setdefault(self.path_of(messages), []).append(number)
        self._last_arrival, groups = time.perf_counter(), list(new.values())
        # The first goes alone: it finds out what the server takes, and lets it cache the shared start of the prompts.
        for together in (groups[:1], groups[1:]):
            pool = ThreadPoolExecutor(self.options.concurrency)
            try:
                futures = {pool.submit(self._ask_and_keep, requests[same[0]]): same for same in together}
                for future in as_completed(futures):
                    for number in futures[future]:
                        yield number, future.result(), number != futures[future][0]
            finally:
                pool.shutdown(cancel_futures=True)  # those under way are paid for, so they finish and are kept

    def path_of(self, messages: Messages) -> Path:
        options = self.options
        key = hash_value([options.model, options.max_tokens, self.schema if options.schema else None, messages])
        return cache_folder() / "answers" / key[:2] / f"{key}.json"

    def _ask_and_keep(self, messages: Messages) -> Reply:
        path = self.path_of(messages)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):  # another worker may be asking the same
                if not (reply := self.cached(messages)):
                    reply = self._pay_for(messages)
                    write_whole(path, json.dumps(asdict(reply)))
        except OSError as error:
            reason = f"cannot keep answers there ({error.strerror}); set NERBENCH_CACHE"
            raise InputError(f"{cache_folder()}: {reason}") from error
        return reply

    def _pay_for(self, messages: Messages) -> Reply:
        global _spent
        if self.options.max_cost and _spent >= self.options.max_cost:
            raise InputError(
                f"stopped at max_cost={self.options.max_cost:g}. Its answers are cached, "
                "so the same command carries on, and each run may spend as much again"
            )
        reply = self._send(messages)
        with self._lock:
            _spent += self.cost(reply.tokens_in, reply.tokens_out)
        return reply

    def _send(self, messages: Messages) -> Reply:
        openai = import_openai()
        while True:
            form, settings, started = self._form, dict(self._settings), time.perf_counter()
            try:
                response = self._client.chat.completions.create(
                    model=self.options.model, messages=messages, **settings, **self._response_format(form)
                )
                return self._reply(response, messages, form, started)
            except openai.APIStatusError as error:
                if error.code == "content_filter":
                    return Reply("", "refused", 0, 0, True, *self._times(started), form)
                if error.status_code not in (400, 422, 500, 501) or not self._give_way(error.message, form, settings):
                    raise InputError(self._explain(error)) from None  # the library's error may quote the key
            except openai.APIError as error:
                reason = self._without_key(first_line(error.__cause__ or error))
                raise InputError(f"no answer from {self.options.base_url}: {reason}") from None
            except (AttributeError, TypeError, IndexError, ValueError):
                raise InputError(f"{self.options.base_url} does not answer as an OpenAI-compatible server") from None

    def _response_format(self, form: str) -> dict[str, Any]:
        formats = {
            "json_schema": {
                "type": "json_schema",
                "json_schema": {"name": "entities", "strict": True, "schema": self.schema},
            },
            "json_object with a schema": {"type": "json_object", "schema": self.schema},
            "json_object": {"type": "json_object"},
        }
        return {"response_format": formats[form]} if form else {}

    def _give_way(self, complaint: str, form: str, sent: Mapping[str, float]) -> bool:
        """Changes what the server has complained of. False if that is nothing that we could do without."""
        with self._lock:
            if (form, sent) != (self._form, self._settings):  # another request has done so
                return True
            if form and _ABOUT_THE_FORM.search(complaint):
                self._form = _FORMS[_FORMS.index(form) + 1]
            elif "max_tokens" in sent and "max_completion_tokens" in complaint:
                self._settings["max_completion_tokens"] = self._settings.pop("max_tokens")
            elif "temperature" in sent and "temperature" in complaint:
                del self._settings["temperature"]
            return (form, sent) != (self._form, self._settings)

    def _reply(self, response: Any, messages: Messages, form: str, started: float) -> Reply:
        choice, usage = response.choices[0], response.usage
        text = choice.message.content or ""
        ending: Any = "cut off" if choice.finish_reason == "length" else "whole"
        if choice.message.refusal or choice.finish_reason == "content_filter":
            ending = "refused"
        is_metered = bool(usage and usage.prompt_tokens)
        tokens_in = usage.prompt_tokens if is_metered else guess_tokens(*(message["content"] for message in messages))
        tokens_out = (usage.completion_tokens or 0) if is_metered else guess_tokens(text)
        return Reply(text, ending, tokens_in, tokens_out, is_metered, *self._times(started), form)

    def _times(self, started: float) -> tuple[float, float]:
        with self._lock:
            now = time.perf_counter()
            waited, self._last_arrival = now - self._last_arrival, now
        return now - started, waited

    def _require_listed(self) -> None:
        """A server with one model may answer to any name, and the name is all that keeps models apart in the cache."""
        try:
            listed = [model.id for model in self._client.with_options(max_retries=0).models.list()]
        except Exception:  # not every server has a list, and the request that follows will tell what is wrong
            return
        wanted = str(self.options.model)
        if len(listed) == 1 and listed[0] not in (wanted, f"{wanted}:latest"):
            raise InputError(f"{self.options.base_url} has no model '{wanted}'; it serves '{listed[0]}'")

    def _explain(self, error: Any) -> str:
        said = error.body.get("message") if isinstance(error.body, dict) else None
        reason = " ".join(self._without_key(str(said or error.message)).split())[:300]
        if error.status_code in (401, 403):
            fault = "is refused" if self._key else "is not set"
            return (
                f"the key in {self.options.api_key_env} {fault} ({self.options.base_url} answered {error.status_code})"
            )
        advice = "; the same command carries on from the cached answers"
        if error.status_code == 404:
            advice = "; check model, and that base_url ends as the server wants, often in /v1"
        elif "context" in reason.lower():
            advice = "; lower shots, window or max_tokens"
        elif error.status_code < 500 and error.status_code != 429:
            advice = ""
        return f"{self.options.base_url} answered {error.status_code} ({reason}){advice}"

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key else text

    @cached_property
    def _key(self) -> str:
        key = os.environ.get(self.options.api_key_env, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{self.options.api_key_env} holds characters that no key has")
        return key

    @cached_property
    def _client(self) -> Any:
        openai, options = import_openai(), self.options
        if not options.base_url:  # the library would fall back on a server of its own
            raise InputError("llm has no base_url")
        return openai.OpenAI(
            base_url=options.base_url,
            api_key=self._key or "none",
            timeout=options.timeout,
            max_retries=options.retries,
            http_client=openai.DefaultHttpxClient(follow_redirects=False),  # texts go to the given address alone
        )


def import_openai() -> Any:
    try:
        import openai
    except ImportError as error:
        raise InputError("it needs the openai package: in nerbench's folder, run pip install -e '.[llm]'") from error
    return openai
