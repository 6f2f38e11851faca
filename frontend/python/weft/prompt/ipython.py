"""The prompt's commands in IPython. `%weft NAME` gives any of them, and `%NAME` those that IPython leaves free."""

import functools
from typing import Any

from IPython.core.error import UsageError

from weft import _native
from weft.prompt.commands import Commands
from weft.prompt.session import Session


def attach(shell: Any) -> None:
    session = Session(shell.user_ns)
    commands = Commands(session)

    def run(name: str, text: str) -> object:
        """Weft's commands. `%weft help` lists them."""
        line = f"{name} {text}".strip() or "help"
        if line in ("reset", "quit"):
            session.tape.begin_anew()
            return shell.run_line_magic("reset", "-f") if line == "reset" else shell.ask_exit()
        try:
            shown = commands.run(line)
        except _native.Error as error:
            raise UsageError(str(error)) from None
        if commands.tour.lines:
            lines = [each for each in commands.tour.lines if "Enter runs" not in each]
            shell.set_next_input("\n".join(lines).replace("%time", "%weft time"))
            commands.tour.lines.clear()
        return shown

    shell.ast_transformers.append(session)
    shell.events.register("pre_execute", lambda: _native.swap_observer(session.tape))
    shell.events.register("post_execute", lambda: _native.swap_observer(None))
    _native.swap_observer(session.tape)
    for name in ["", *Commands.names()]:
        if name not in ("quit", "help") and not shell.find_line_magic(name):
            magic = functools.update_wrapper(functools.partial(run, name), run)
            shell.register_magic_function(magic, magic_name=name or "weft")
