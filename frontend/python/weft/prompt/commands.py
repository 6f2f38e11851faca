"""The commands that begin with %."""

from __future__ import annotations

import difflib
import keyword
import re
import shlex
import statistics
import textwrap
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import weft
from weft import _files, _native
from weft._evaluation import tensors_in
from weft._native import Error, Tensor
from weft.prompt.numbers import HOOKS
from weft.prompt.session import Session
from weft.prompt.tape import observing
from weft.prompt.tour import Tour

_FORMS = ("plan", "passes", "loops", "dot", "llvm", "asm", "cuda", "ptx")


def suggestion(misspelt: str, names: list[str]) -> str:
    return "".join(f"; did you mean '{name}'?" for name in difflib.get_close_matches(misspelt, names, 1))


def _words(text: str) -> list[str]:
    """Quotes keep the spaces in a path, and a comma after a name is dropped."""
    return [word for each in shlex.split(text, comments=True) if (word := each.removesuffix(","))]


def _path(word: str) -> Path:
    return Path(word).expanduser()


def _type_text(x: Tensor) -> str:
    return f"{x.dtype.name} {list(x.shape)}"


def _as_identifier(name: str) -> str:
    name = re.sub(r"\W", "_", name)
    return name if name.isidentifier() and not keyword.iskeyword(name) else "t" + name


def _measure(build: Callable[[], list[Tensor]], device: _native.device) -> tuple[float, int]:
    """The median in milliseconds, and the kernels of a run."""
    times: list[float] = []
    while len(times) < 4 or (len(times) < 1000 and sum(times[1:]) < 0.25):
        before, start = weft.stats()["kernels"], time.perf_counter()
        weft.eval(build())
        _native.synchronize(device)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[1:]), weft.stats()["kernels"] - before


class Commands:
    """The method `do_NAME` is the command %NAME. Its docstring has its arguments, and then what it does."""

    def __init__(self, session: Session) -> None:
        self.session, self.tour = session, Tour()

    @classmethod
    def names(cls) -> list[str]:
        return [name.removeprefix("do_") for name in vars(cls) if name.startswith("do_")]

    def run(self, line: str) -> object:
        """Returns what there is to show."""
        name, text = [*line.split(maxsplit=1), "", ""][:2]
        if name not in self.names():
            raise Error(f"unknown command '{name}'{suggestion(name, self.names()) or '; %help lists them'}")
        self.session.begin(0)
        with observing(None):
            return getattr(self, "do_" + name)(text)

    def _tensors(self, expression: str) -> list[Tensor]:
        tensors = tensors_in(self.session.evaluate(expression)) if expression else []
        if not tensors:
            raise Error("the command needs an expression that gives a tensor, or several")
        return tensors

    def _explain(self, expression: str, form: str, device: str | None = None) -> object:
        tensors = self._tensors(expression)
        return weft.explain(self.session.recipe(tensors, tensors[0].device)(), form, device)

    def do_explain(self, text: str) -> object:
        """EXPR | Show its kernels, and why fusion stopped"""
        return self._explain(text, "plan")

    def do_code(self, text: str) -> object:
        """[FORM] EXPR | Show its code: loops, llvm, asm, cuda, ptx or dot"""
        own = "cuda" if weft.get_default_device().type == "cuda" else "cpu"
        form, _, rest = text.partition(" ")
        if form not in _FORMS or not rest:
            form, rest = "cuda" if own == "cuda" else "llvm", text
        return self._explain(
            rest, form, "cuda" if form in ("cuda", "ptx") else "cpu" if form in ("llvm", "asm") else own
        )

    def do_time(self, text: str) -> None:
        """EXPR | Time it, fused and unfused"""
        tensors, times = self._tensors(text), []
        for label, device in (("fused", tensors[0].device), ("unfused", weft.device("reference"))):
            median, kernels = _measure(self.session.recipe(tensors, device), device)
            times.append(median)
            ratio = f" of the reference evaluator, on one core: {median / times[0]:.1f} times as long"
            print(f"{label:8}{median:10.3f} ms  {kernels} kernel{'s' * (kernels != 1)}" + ratio * (label != "fused"))

    def do_load(self, text: str) -> None:
        """FILE [NAME] | Read tensors from .npy, .npz or .safetensors"""
        words = _words(text)
        if len(words) not in (1, 2):
            raise Error("write %load FILE, or %load FILE NAME")
        file, tensors = _files.open_tensors(_path(words[0])), {}
        for stored in map(file.named_or_only, words[1:]) if words[1:] else file.names:
            name = _as_identifier(words[1] if words[1:] else stored or Path(words[0]).stem)
            if name in tensors:
                raise Error(f"two tensors would be named '{name}'; load them one by one")
            tensors[name] = file.read(stored, weft.get_default_device())
        for name, x in tensors.items():
            self.session.namespace[name], self.session.tape.fact_of(x).name = x, name
            print(f"{name}: {_type_text(x)}")

    def do_save(self, text: str) -> None:
        """FILE NAME... | Write tensors to .npy, .npz or .safetensors"""
        path, *names = _words(text) or [""]
        is_npy = len(names) == 1 and path.endswith(".npy")
        if not is_npy and not (names and path.endswith((".npz", ".safetensors"))):
            raise Error("write %save FILE.npy NAME, or %save FILE.safetensors NAME...; for a graph file, use %export")
        tensors = {name: self.session.tensor(name) for name in names}
        weft.save(tensors[names[0]] if is_npy else tensors, _path(path))

    def do_export(self, text: str) -> None:
        """FILE [IN ->] OUT | Write the work that leads to OUT as a graph file"""
        path, *names = _words(text.replace("->", " -> ")) or [""]
        arrow = names.index("->") if "->" in names else -1
        if not names[arrow + 1 :] or not path.endswith(".json"):
            raise Error("write %export FILE.json OUTPUT..., or %export FILE.json INPUT... -> OUTPUT...")
        inputs = {name: self.session.tensor(name) for name in names[: max(arrow, 0)]}
        outputs = {_as_identifier(name): self.session.tensor(name) for name in names[arrow + 1 :]}
        graph = self.session.export(inputs, outputs)
        text = graph.text()
        _native.GraphFile.parse(text)
        _files.write_text(_path(path), text)
        print(f"wrote {path}")
        for name, spec in graph.inputs.items():
            print(f"  input  {name}: {spec['dtype']} [{', '.join(map(str, spec['shape']))}]")
        for name in outputs:
            print(f"  output {name}")

    def do_vars(self, _: str) -> None:
        """| List the variables"""
        for name, value in sorted(self.session.namespace.items()):
            if not name.startswith("_") and not callable(value) and not isinstance(value, ModuleType):
                text = f"a {type(value).__name__} of tensors" if tensors_in(value) else repr(value)
                print(f"{name}: {_type_text(value) if isinstance(value, Tensor) else text:.70}")

    def do_reset(self, _: str) -> None:
        """| Forget all variables and functions"""
        namespace = self.session.namespace
        for name in namespace.keys() - {HOOKS, "__builtins__", "__name__"}:
            del namespace[name]
        self.session.tape.begin_anew()

    def do_tour(self, text: str) -> None:
        """[PART] | Take the guided tour"""
        self.tour.start(int(text) if text.strip().isdigit() else 0 if text else 1)

    def do_next(self, _: str) -> None:
        """| Go on to the tour's next part"""
        self.tour.start(self.tour.part + 1)

    def do_help(self, text: str) -> None:
        """[OP or ops] | Show this, an op's arguments, or all ops"""
        name = text.strip().rpartition(".")[2]
        if not name:
            print("This is Python, in which torch and F stand for Weft. Tab completes, Ctrl-C cancels, Ctrl-D quits.\n")
            for name in self.names():
                usage, _, summary = getattr(self, "do_" + name).__doc__.partition("| ")
                print(f"  {f'%{name} {usage}':27} {summary}")
        elif name == "ops":
            families = defaultdict(list)
            for op, family in _native.families.items():
                families[family].append(op)
            for family, ops in families.items():
                print(textwrap.fill(" ".join(ops), 100, initial_indent=f"{family:12}", subsequent_indent=" " * 12))
            print("Elementwise ops also have an in-place form, such as add_.")
        elif op := getattr(weft, name, None) or getattr(Tensor, name, None):
            print(op.__doc__)
        else:
            raise Error(f"Weft has no op '{name}'{suggestion(name, dir(weft))}")

    def do_quit(self, _: str) -> None:
        """| Leave"""
        raise SystemExit
