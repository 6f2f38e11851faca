"""weft repl, as a person meets it: through a pseudo-terminal."""

import os
import pty
import re
import select
import signal
import time
from pathlib import Path

from harness import WEFT, ProgramTest

UP, CTRL_A, CTRL_C, CTRL_D, CTRL_K = "\x1b[A", "\x01", "\x03", "\x04", "\x0b"
FIRST, NEXT = r">>> $", r"\.\.\. $"


class Terminal(ProgramTest):
    def start(self):
        environment = os.environ | {"TERM": "xterm", "HOME": str(self.folder), "XDG_STATE_HOME": ""}
        self.child, self.terminal = pty.fork()
        if self.child == 0:
            os.execve(WEFT, [WEFT, "repl"], environment)
        self.addCleanup(os.close, self.terminal)
        self.type("", "%tour.*" + FIRST)

    def tearDown(self):
        if self.child:
            os.kill(self.child, signal.SIGKILL)
            os.waitpid(self.child, 0)

    def type(self, keys, until):
        """Returns what the terminal shows up to the pattern."""
        os.write(self.terminal, keys.encode())
        shown, deadline = "", time.monotonic() + 120
        while not re.search(until, shown, re.DOTALL):
            self.assertLess(time.monotonic(), deadline, f"waiting for {until!r} after {shown!r}")
            if select.select([self.terminal], [], [], 1)[0]:
                shown += os.read(self.terminal, 4096).decode(errors="replace")
        return shown

    def enter(self, keys, prompt=FIRST):
        return self.type(keys + "\r", "\n.*" + prompt)

    def cancel_line(self, until):
        """Python's input() sees a signal that comes while it echoes a key only at the end of the line."""
        while Path(f"/proc/{self.child}/stat").read_text().rpartition(") ")[2][0] in "RD":
            time.sleep(0.001)
        self.type(CTRL_C, until + ".*" + FIRST)

    def quit(self):
        self.type(CTRL_D, "\n")
        status = os.waitpid(self.child, 0)[1]
        self.child = None
        self.assertEqual(status, 0)

    def test_blocks_completion_and_history(self):
        self.start()
        self.enter("values = torch.ara\t(4)")
        self.enter("for t in range(2):", NEXT)
        self.enter("\tvalues = valu\t.cumsum(0)", NEXT)
        self.enter("")
        self.assertIn("tensor([ 0,  1,  4, 10])", self.enter("values"))
        self.assertIn("tensor(15)", self.enter(UP + ".sum()"))
        self.type("values.cum\t\t", r"cummax.*cummin.*cumprod.*values.cum$")
        self.enter("p\t(0)")
        self.quit()
        self.start()
        self.assertIn("'values' is not defined", self.enter(UP))
        self.quit()

    def test_a_history_in_libedits_format(self):
        history = self.folder / ".local/state/weft/history"
        history.parent.mkdir(parents=True)
        history.write_text("_HiStOrY_V2_\ntorch.ones(1)\\040+\\0402\n")
        self.start()
        self.assertIn("tensor([3.])", self.enter(UP))
        self.quit()

    def test_a_paste_may_have_an_empty_line_inside_a_block(self):
        self.start()
        self.type("n = 0\rfor t in range(3):\r    n += 1\r\r    n *= 2\rn + 100\r", r"114\r\n")

    def test_ctrl_c_cancels_a_line_a_block_and_a_running_loop(self):
        self.start()
        self.enter("x = torch.zeros(1)")
        self.type("x += 1", r"x \+= 1")
        self.cancel_line("cancelled")
        self.enter("for t in range(3):", NEXT)
        self.type("    x += 1", r"x \+= 1")
        self.cancel_line("cancelled")
        self.assertIn("tensor([0.])", self.enter("x"))
        self.type("for t in range(1000000): x += 1; print(x)\r", r"tensor\(\[3\.\]\)")
        self.type(CTRL_C, "cancelled.*" + FIRST)
        self.assertIn("tensor([True])", self.enter("x >= 3"))
        self.quit()

    def test_the_tour_takes_edits_and_offers_a_wrong_line_again(self):
        self.start()
        self.type("%tour 3\r", r">>> steps = torch.tensor\(.*\)$")
        self.type(CTRL_A + CTRL_K + "steps = tenser([1, 4, 9])\r", r"did you mean.*>>> steps = tenser\(.*\)$")
        self.type(CTRL_A + CTRL_K + "steps = tensor([1, 4, 9])\r", r">>> torch.diff\(steps, n=2\)$")
        self.type("\r", r"tensor\(\[2\]\).*>>> torch.diff.*\)$")
        self.cancel_line("left the tour")
        self.quit()
