"""Gradients, as in torch.autograd. They are lazy tensors like any other."""

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast

from weft import _native
from weft._native import Tensor
from weft._native.ops import grad
from weft._observation import observed

__all__ = ["Function", "enable_grad", "grad", "inference_mode", "no_grad", "set_grad_enabled"]

Decorated = TypeVar("Decorated", bound=Callable[..., Any])

_with_rule = observed("autograd.Function", _native.with_rule)


class _GradMode:
    """A context manager and a decorator."""

    def __init__(self, mode: bool) -> None:
        self._mode = mode
        self._outer: list[bool] = []

    def __enter__(self) -> None:
        self._outer.append(_native.is_grad_enabled())
        _native.set_grad_enabled(self._mode)

    def __exit__(self, *exception: object) -> None:
        _native.set_grad_enabled(self._outer.pop())

    def __call__(self, function: Decorated) -> Decorated:
        def call(*args: Any, **kwargs: Any) -> Any:
            with _GradMode(self._mode):
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            # The mode holds while the generator runs, and not while it waits.
            generator = function(*args, **kwargs)
            resume, sent = generator.send, None
            while True:
                try:
                    with _GradMode(self._mode):
                        item = resume(sent)
                except StopIteration as end:
                    return end.value
                try:
                    resume, sent = generator.send, (yield item)
                except BaseException as error:
                    resume, sent = generator.throw, error

        return cast(Decorated, functools.wraps(function)(generate if inspect.isgeneratorfunction(function) else call))


def no_grad(function: Callable[..., Any] | None = None) -> Any:
    """A context or a decorator in which ops record nothing, and may write to parameters."""
    return _GradMode(False) if function is None else _GradMode(False)(function)


def enable_grad(function: Callable[..., Any] | None = None) -> Any:
    """A context or a decorator in which ops are recorded again."""
    return _GradMode(True) if function is None else _GradMode(True)(function)


def inference_mode(mode: bool | Callable[..., Any] = True) -> Any:
    """The same as no_grad."""
    return no_grad(mode) if callable(mode) else _GradMode(not mode)


class set_grad_enabled(_GradMode):
    """Sets this thread's mode at once. As a context, it then restores the one before."""

    def __init__(self, mode: bool) -> None:
        super().__init__(bool(mode))
        super().__enter__()

    def __enter__(self) -> None:
        pass

    def __call__(self, function: Decorated) -> Decorated:
        self.__exit__()
        return super().__call__(function)


class FunctionContext:
    """What the forward of a Function leaves for its backward."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        self.saved_tensors = tensors


class Function:
    """An op with a gradient of its own. Give a subclass the static methods forward and backward, and call its apply."""

    forward: Callable[..., Any]
    backward: Callable[..., Any]
    setup_context: Callable[..., Any] | None = None

    @classmethod
    def apply(cls, *args: Any) -> Any:
        """Calls forward without recording it, and gives its tensors the gradient that backward computes."""
        places = [place for place, value in enumerate(args) if isinstance(value, Tensor)]
        context = FunctionContext(tuple(isinstance(value, Tensor) and value.requires_grad for value in args))
        results: list[Any] = []
        is_tuple = False
        # A saved input or output is known by its position, so that the rule gets it with its history.
        saved: list[int | Tensor | None] = []

        def forward(inputs: list[Tensor]) -> list[Tensor]:
            nonlocal is_tuple
            given = list(args)
            for place, x in zip(places, inputs, strict=True):
                given[place] = x
            result = cls.forward(*given) if cls.setup_context else cls.forward(context, *given)
            if cls.setup_context:
                cls.setup_context(context, tuple(given), result)
            is_tuple = isinstance(result, tuple)
            results.extend(result if is_tuple else [result])
            outputs = [x for x in results if isinstance(x, Tensor)]
            known = {id(x): position for position, x in enumerate(inputs + outputs)}
            saved.extend(
                x if x is None else known[id(x)] if id(x) in known else x.clone() for x in context.saved_tensors
            )
            context.saved_tensors = ()
            return outputs

        count = len(args)
        is_output: list[bool] = []

        def rule(gradients: list[Tensor], inputs: list[Tensor], outputs: list[Tensor]) -> list[Tensor | None]:
            context.saved_tensors = tuple((inputs + outputs)[x] if isinstance(x, int) else x for x in saved)
            incoming = iter(gradients)
            given = cls.backward(context, *(next(incoming) if flag else None for flag in is_output))
            context.saved_tensors = ()
            given = given if isinstance(given, tuple) else (given,)
            if len(given) < count or any(extra is not None for extra in given[count:]):
                raise _native.Error(f"{cls.__name__}.backward gave {len(given)} gradients for {count} inputs")
            return [given[place] for place in places]

        tracked = iter(_with_rule(forward, rule, [args[place] for place in places]))
        is_output.extend(isinstance(x, Tensor) for x in results)
        final = tuple(next(tracked) if isinstance(x, Tensor) else x for x in results)
        return final if is_tuple else final[0]
