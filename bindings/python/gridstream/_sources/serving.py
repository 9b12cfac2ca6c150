"""The threads on which sources in Python answer the library, whose own threads never take the GIL."""

import atexit
import os
import threading
from typing import Protocol

from .. import _core

_SECONDS_TO_WAIT_AT_EXIT = 2


class Served(Protocol):
    def serve(self, call: _core.Call) -> None:
        """Sees that `finish` or `fail` is called, now or later and on any thread, or else raises."""


class _Server:
    """One of its threads always waits for the next call, so that a slow call holds up no other.

    They are daemons: a source that hangs must not keep the interpreter from exiting.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._is_started = False
        self._spare_threads = 0  # That are not inside a slow call.
        self._open_calls = 0

    def start(self) -> None:
        with self._changed:
            if not self._is_started:
                self._add_thread()
                self._is_started = True
                # Now, so that it runs before the libraries under the sources shut down.
                atexit.register(_close_at_exit)

    def _add_thread(self) -> None:
        threading.Thread(target=self._take_calls, name="gridstream-source", daemon=True).start()
        self._spare_threads += 1

    def _take_calls(self) -> None:
        while (call := _core.next_call()) is not None:
            if call.is_wanted:
                self._serve(call)
            del call  # Or its source would live until the next.

    def _serve(self, call: _core.Call) -> None:
        is_slow = call.method == "read"
        try:
            with self._changed:
                self._open_calls += 1
                self._spare_threads -= is_slow
                if self._spare_threads == 0:
                    self._add_thread()
            call.source.serve(call)
        except BaseException as error:
            fail(call, error)
        with self._changed:
            self._spare_threads += is_slow

    def end_call(self) -> None:
        with self._changed:
            self._open_calls -= 1
            self._changed.notify_all()

    def close(self) -> None:
        """A call that went on while the interpreter shuts down could crash it, so they get a moment to end."""
        _core.close_calls()
        with self._changed:
            self._changed.wait_for(lambda: self._open_calls == 0, _SECONDS_TO_WAIT_AT_EXIT)


_server = _Server()


def _close_at_exit() -> None:
    _server.close()


def _forget_parent() -> None:
    global _server
    _server = _Server()


os.register_at_fork(after_in_child=_forget_parent)


def start_serving() -> None:
    _server.start()


def finish(call: _core.Call, answer: object) -> None:
    """`answer` is None for what is absent, a size, a list of names, or a flat array of bytes."""
    call.answer(answer)
    _server.end_call()


def fail(call: _core.Call, error: BaseException) -> None:
    message = f"{type(error).__name__}: {error}".splitlines()[0].removesuffix(": ")
    call.fail(message.encode(errors="backslashreplace").decode(), error)
    _server.end_call()
