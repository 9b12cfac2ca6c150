"""The tests' object server, on loopback."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD
from series import files_in

DELAY_MS = 30


class Server:
    def __init__(self, process: "subprocess.Popen[str]", folder: Path) -> None:
        assert process.stdout
        self.orders, self.answers, self.folder = process.stdin, process.stdout, folder
        self.root = self.answers.readline().strip()

    def url_of(self, path: Path) -> str:
        return f"{self.root}/{path.relative_to(self.folder)}"

    def urls_in(self, folder: Path) -> list[str]:
        return [self.url_of(path) for path in files_in(folder)]

    def set_delay(self, milliseconds: int) -> int:
        """Returns the number of requests since the last call."""
        print(milliseconds, 0, file=self.orders, flush=True)
        return int(self.answers.readline().split()[0])


@contextlib.contextmanager
def serving(folder: Path) -> Iterator[Server]:
    command = [BUILD / "tests/gridstream_serve", folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Server(process, folder)
