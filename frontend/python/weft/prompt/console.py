"""The prompt's loop: gathers lines into a statement, runs it, and reports its errors."""

import argparse
import ast
import builtins
import codeop
import linecache
import math
import re
import sys
import traceback
import warnings
from pathlib import Path
from types import ModuleType
from typing import Any

import weft
from weft import _native
from weft.prompt.commands import Commands, suggestion
from weft.prompt.readers import Script, Terminal
from weft.prompt.session import Session
from weft.prompt.tape import observing

FILE = "<prompt>"
_FIRST, _NEXT = ">>> ", "... "
_HABITS = {"quit": "%quit", "exit": "%quit", "help": "%help", "help()": "%help"}
_PACKAGE = str(Path(weft.__file__).parent)


def _import(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> ModuleType:
    """Only the prompt's own lines get Weft for PyTorch."""
    return builtins.__import__(re.sub(r"^torch\b", "weft", name), globals, locals, fromlist, level)


def _builtins() -> dict[str, Any]:
    """Ops need no `torch.`, unless Python has the name."""
    ops = {name: value for name, value in vars(weft).items() if name[0] != "_" and not isinstance(value, ModuleType)}
    modules = {"torch": weft, "weft": weft, "nn": weft.nn, "F": weft.nn.functional, "math": math}
    return ops | modules | vars(builtins) | {"__import__": _import}


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _as_module(lines: list[str]) -> str:
    """Lines from within a function keep their indent."""
    return ("if 1:\n" if lines[0][:1].isspace() else "\n") + "\n".join(lines)


def _is_unfinished(lines: list[str]) -> bool:
    with warnings.catch_warnings(action="ignore"):
        try:
            return codeop.compile_command(_as_module(lines) + "\n" * (lines[-1][-1:] != "\\"), FILE, "exec") is None
        except (SyntaxError, ValueError, OverflowError, MemoryError, RecursionError):
            return False


class Console:
    def __init__(self) -> None:
        main = sys.modules["__main__"] = ModuleType("__main__")  # Where pickle looks for the prompt's classes.
        self._namespace = vars(main)
        self._namespace["__builtins__"] = _builtins()
        self._session = Session(self._namespace)
        self._commands = Commands(self._session)
        self._reader = Terminal(self._namespace) if sys.stdin.isatty() else Script()
        self._source: list[str] = []
        # The line that ended a block by its indent, and starts the next statement.
        self._held: str | None = None
        self._was_offered = False

    def run(self) -> int:
        if self._reader.is_terminal:
            print(
                f"Weft {weft.__version__} on {weft.get_default_device()}. Paste PyTorch lines, or type %tour or %help."
            )
        tour = self._commands.tour
        while True:
            lines: list[str] = []
            try:
                if not self._read_statement(lines):
                    print(end="\n" * self._reader.is_terminal)
                    return 0
                self._execute(lines)
            except KeyboardInterrupt:
                if not self._reader.is_terminal:
                    return 130
                print("\nleft the tour; %tour starts it again" if tour.lines else "\ncancelled")
                tour.lines.clear()
                self._held = None
            except Exception as error:
                self._report(error)
                if not self._reader.is_terminal:
                    return 1
                tour.lines.extendleft(reversed(lines) if self._was_offered else ())

    def _next_line(self, prompt: str) -> str | None:
        if self._held is not None:
            line, self._held = self._held, None
            return line
        sys.stdout.flush()
        offered = self._commands.tour.next_line()
        self._was_offered = offered is not None
        try:
            line = self._reader.read(prompt, offered)
        except EOFError:
            return None
        # Lines that were copied from a Python session bring its prompts along.
        is_copied = f"{line} ".startswith(_FIRST) or (prompt == _NEXT and f"{line} ".startswith(_NEXT))
        return line[len(prompt) :] if is_copied else line

    def _read_statement(self, lines: list[str]) -> bool:
        """Adds its lines, with its block. False at the end of the input."""
        if (first := self._next_line(_FIRST)) is None:
            return False
        lines.append(first)
        if self._command_in(first) or not _is_unfinished(lines) and not re.match(r"\s*(if|for|while)\b", first):
            return True
        has_block = re.match(r"\s*(@|(if|for|while|try|with|def|class|async|match)\b)", first)
        if not _is_unfinished(lines) and self._reader.waits_for_person():
            return True
        while (line := self._next_line(_NEXT)) is not None:
            text = line.strip()
            goes_on = not text or _indent(line) > _indent(first) or re.match(r"#|(else|elif|except|finally)\b", text)
            if has_block and not goes_on and not _is_unfinished(lines):
                self._held = line
                break
            lines.append(line)
            # Code from a file may have empty lines inside a block.
            is_ended = not has_block or (not text and (self._was_offered or self._reader.waits_for_person()))
            if is_ended and not _is_unfinished(lines):
                break
        return True

    def _command_in(self, line: str) -> str | None:
        line = line.strip()
        if re.fullmatch(r"[\w.]+\?|\?[\w.]+", line):
            return "%help " + line.strip("?")
        return line if line.startswith("%") else None if line in self._namespace else _HABITS.get(line)

    def _execute(self, lines: list[str]) -> None:
        before = len(self._source)
        self._source += [line + "\n" for line in lines]
        linecache.cache[FILE] = 0, None, self._source, FILE
        if command := self._command_in(lines[0]):
            if (shown := self._commands.run(command[1:])) is not None:
                print(repr(shown))
            return
        if not any(line.strip() and not line.strip().startswith("#") for line in lines):
            return
        try:
            module = ast.increment_lineno(ast.parse(_as_module(lines), FILE), before - 1)
        except SyntaxError as error:
            error.lineno = error.end_lineno = (error.lineno or 2) + before - 1
            raise
        if lines[0][:1].isspace():
            module.body = module.body[0].body + module.body[1:]  # type: ignore[attr-defined]
        with observing(self._session.tape):
            for statement in self._session.visit(module).body:
                self._run_statement(statement)

    def _run_statement(self, statement: ast.stmt) -> None:
        if not isinstance(statement, ast.Expr):
            exec(compile(ast.Module([statement], []), FILE, "exec"), self._namespace)
        elif (value := eval(compile(ast.Expression(statement.value), FILE, "eval"), self._namespace)) is not None:
            print(repr(value))
            self._namespace["__builtins__"]["_"] = value

    def _report(self, error: Exception) -> None:
        """As Python does, but without Weft's own frames."""
        sys.stdout.flush()
        report = traceback.TracebackException.from_exception(error)
        own = [frame for frame in report.stack if not frame.filename.startswith((_PACKAGE, "<command>"))]
        report.stack = traceback.StackSummary.from_list([] if isinstance(error, SyntaxError) else own)
        text = "".join(report.format()).rstrip().replace("weft._native.", "weft.")
        if isinstance(error, NameError | AttributeError) and error.name and "Did you mean" not in text:
            variables = [*self._namespace, *self._namespace["__builtins__"]]
            text += suggestion(error.name, dir(error.obj) if isinstance(error, AttributeError) else variables)
        if not own and not isinstance(error, SyntaxError) and not self._reader.is_terminal:
            text = f"line {len(self._source)}: {text}"
        print(text, file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser("weft repl", description="A Python prompt in which torch stands for Weft.")
    parser.add_argument("--device", default="cpu")
    try:
        weft.set_default_device(weft.device(parser.parse_args().device))
        _native.synchronize(weft.get_default_device())  # A missing GPU is reported now, not at the first tensor.
    except weft.Error as error:
        sys.exit(f"weft: {error}")
    sys.path.insert(0, "")
    sys.exit(Console().run())
