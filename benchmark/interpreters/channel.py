"""Calls between two processes. Either may call the other, also while it waits for an answer."""

import pickle
import threading
import traceback
from collections.abc import Callable
from typing import IO, Any

from benchmark.errors import ContractError, InputError

_PROTOCOL = 5  # the two Pythons may be of different versions
_KEPT_ERRORS = (InputError, ContractError, FloatingPointError)  # the harness tells these apart


class Channel:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._calling, self._sending = threading.RLock(), threading.Lock()  # a system may report from several threads

    def tell(self, method: str, *arguments: Any) -> None:
        """A call that needs no answer."""
        self._send(("tell", method, arguments))

    def call(self, answerer: object, method: str, *arguments: Any) -> Any:
        """Until the answer comes, the other side's own calls go to `answerer`."""
        with self._calling:
            self._send(("call", method, arguments))
            while True:
                kind, name, content = pickle.load(self._incoming)
                if kind == "answer":
                    return content
                if kind == "error":
                    error = {kept.__name__: kept for kept in _KEPT_ERRORS}.get(name, ContractError)(content[0])
                    error.add_note(content[1])
                    raise error
                self._handle(answerer, kind, name, content)

    def serve(self, answerer: object) -> None:
        """Raises `EOFError` when the other side has gone."""
        while True:
            self._handle(answerer, *pickle.load(self._incoming))

    def _handle(self, answerer: Any, kind: str, method: str, arguments: tuple[Any, ...]) -> None:
        function: Callable[..., Any] = getattr(answerer, method)
        if kind == "tell":
            function(*arguments)
            return
        try:
            self._send(("answer", "", function(*arguments)))
        except (Exception, SystemExit) as error:
            reason = str(error) if isinstance(error, _KEPT_ERRORS) else answerer.describe_failure(error)
            self._send(("error", type(error).__name__, (reason, traceback.format_exc())))

    def _send(self, message: tuple[str, str, Any]) -> None:
        content = pickle.dumps(message, _PROTOCOL)
        with self._sending:
            self._outgoing.write(content)
            self._outgoing.flush()
