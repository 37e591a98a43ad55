"""Hides our code from `torch.compile`, which must build the same graphs as without us.

The compiler meets a function in two ways. It traces a call of it from compiled code, which `is_tracing`
tells. And it compiles each frame that really runs below a compiled function, which `not_compiled` and
`unseen` prevent. `torch.compiler.disable` would break the graph, and takes seconds to import.
"""

from __future__ import annotations

from typing import Any, Callable, TypeVar  # noqa: UP035

import torch

Function = TypeVar("Function", bound=Callable[..., Any])

_frames = torch._C._dynamo.eval_frame

# The compiler takes this for the constant True. Asked first, it keeps our state out of the compiler's guards.
is_tracing: Callable[[], bool] = (
    getattr(getattr(torch, "compiler", None), "is_dynamo_compiling", None) or torch._utils.is_compiling
)


def not_compiled(function: Function) -> Function:
    """Keep the function's own frame from being compiled. What it calls is compiled as before."""
    if hasattr(_frames, "set_code_exec_strategy"):
        actions = _frames._FrameAction
        _frames.set_code_exec_strategy(
            function.__code__, _frames._FrameExecStrategy(actions.SKIP, actions.DEFAULT)
        )
    else:  # before PyTorch 2.7
        _frames.skip_code(function.__code__)
    return function


@not_compiled
def unseen(function: Callable[..., Any], *args: Any) -> Any:
    """Call the function with the compiler switched off."""
    previous = _frames.set_eval_frame(None)
    try:
        return function(*args)
    finally:
        _frames.set_eval_frame(previous)
