"""Where the prompt's lines come from: a script on standard input, or a person at a terminal."""

import atexit
import contextlib
import glob
import os
import re
import select
import sys
from pathlib import Path
from typing import Any

from weft._native import Tensor
from weft.prompt.commands import Commands
from weft.prompt.tape import observing


class Script:
    is_terminal = False

    def read(self, prompt: str, offered: str | None) -> str:
        """Raises EOFError at the end."""
        if offered is None:
            return input().lstrip("\ufeff").removesuffix("\r")
        print(prompt + offered)
        return offered

    def waits_for_person(self) -> bool:
        return False


class Terminal(Script):
    is_terminal = True

    def __init__(self, namespace: dict[str, Any]) -> None:
        import readline  # Importing it changes how input() works.
        import rlcompleter

        self._readline, self._namespace, self._python = readline, namespace, rlcompleter.Completer(namespace)
        self._matches: list[str] = []
        readline.set_completer(self._complete)
        readline.parse_and_bind("bind ^I rl_complete" if "libedit" in str(readline.__doc__) else "tab: complete")
        readline.set_history_length(1000)
        history = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "weft/history"
        with contextlib.suppress(OSError):
            history.parent.mkdir(parents=True, exist_ok=True)
            history.touch(0o600)
            self._read_history(history)
            atexit.register(readline.write_history_file, history)

    def _read_history(self, path: Path) -> None:
        """A file that libedit wrote has a header, and its spaces as octal escapes."""
        lines = path.read_text(errors="replace").splitlines()
        if lines[:1] == ["_HiStOrY_V2_"]:
            lines = [re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), line) for line in lines[1:]]
        for line in lines:
            self._readline.add_history(line)

    def read(self, prompt: str, offered: str | None) -> str:
        self._readline.set_startup_hook(lambda: self._readline.insert_text(offered or ""))
        try:
            return input(prompt)
        finally:
            self._readline.set_startup_hook(None)

    def waits_for_person(self) -> bool:
        """Not in the middle of a paste."""
        return not select.select([sys.stdin], [], [], 0.02)[0]

    def _complete(self, word: str, position: int) -> str | None:
        if position == 0:
            with observing(None):
                self._matches = self._completions(self._readline.get_line_buffer()[: self._readline.get_endidx()], word)
        return self._matches[position] if position < len(self._matches) else None

    def _completions(self, line: str, word: str) -> list[str]:
        if not line.strip():
            return ["\t"]
        if line == "%" + word:
            return [name for name in Commands.names() if name.startswith(word)]
        if path := re.fullmatch(r"%(?:load|save|export) +(\S*)", line):
            found = glob.glob(glob.escape(path[1]) + "*")
            return sorted(name[len(path[1]) - len(word) :] + "/" * os.path.isdir(name) for name in found)
        # What a call or an index gives is most likely a tensor.
        if word.startswith("."):
            return [f".{name}" for name in dir(Tensor) if name.startswith(word[1:]) and name[0] != "_"]
        self._python.namespace = self._namespace["__builtins__"] | self._namespace  # type: ignore[attr-defined]
        matches = self._python.attr_matches(word) if "." in word else self._python.global_matches(word)
        return sorted({match.rstrip("()") for match in matches})
