"""A TensorIR module at one stage of its compilation, as text and as a nest."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from kit.backends import base
from kit.backends.base import within_recursion_limit
from kit.backends.tvm.gpu import targets
from kit.backends.tvm.gpu.devices import WARP, Device, Semantics
from kit.backends.tvm.gpu.kernels import KernelTranslator
from kit.backends.tvm.lines import Lines
from kit.backends.tvm.tir import steps
from kit.backends.tvm.tir.translate import translate
from kit.model.program import Plan
from kit.model.script import Option, Script
from kit.nest.language import Body, Unsupported
from kit.sandbox import Limits


@dataclass(frozen=True)
class Payload:
    """All that the backend needs to build the program with any of its steps.

    It travels pickled inside the plan, so that only a child that has TVM opens it.
    """

    module: Any  # the source
    entry: str
    target: dict[str, Any] | str
    calls: tuple[steps.Call, ...]  # those that schedule() made
    whole: Any  # the scheduled module, if there are no calls that make it
    intrinsics: dict[str, Any]  # the tensor intrinsics that the calls use
    passes: dict[str, str]  # a step's name, and its key in passes()
    script: Script
    options: Mapping[str, Option]
    file: str  # the one that Plan.source is the text of
    context: Mapping[str, Any]  # the arguments of the PassContext in which it is compiled
    limits: Limits


class Stage(base.Stage):
    """An IRModule after some steps or lowering passes."""

    _checks_promises = False  # lowering has no more use for them

    def __init__(
        self, plan: Plan, payload: Payload, module: Any, target: Any, synchronized: bool = False
    ) -> None:
        self.plan = plan
        self.payload = payload
        self.module = module
        self.target = target
        self.synchronized = synchronized  # TVM has added all the barriers that it will add

    def text(self) -> str:
        if len(self.module.functions) == 1:
            return str(self.module[self.payload.entry].script())
        return str(self.module.script())

    def outline(self) -> Body:
        return self._outline

    @cached_property
    @within_recursion_limit()
    def _outline(self) -> Body:
        return self._translate(self._checks_promises)

    def _translate(self, checks_promises: bool, backwards: Any = None) -> Body:
        """Returns the entry function in the loop language. `backwards` is a loop to reverse."""
        device = targets.device(self.target)
        translator = None
        if device and targets.has_wide_warps(self.target) and targets.binds_threads(self.module):
            raise Unsupported(f"a target with more than {WARP} threads in a warp")
        if device:
            translator = partial(KernelTranslator, self._semantics(device), self.synchronized)
        return translate(
            self.module,
            self.payload.entry,
            self.plan,
            self._lines,
            checks_promises,
            backwards,
            translator,
        )

    def _semantics(self, device: Device) -> Semantics:
        return device.intended

    @cached_property
    def _lines(self) -> Lines:
        return Lines(self.payload.file, self.plan)


class GeneratedStage(Stage):
    """A GPU's kernels as text. Its nest is the last module, less what the generator drops."""

    def __init__(self, last: Stage, text: str) -> None:
        super().__init__(last.plan, last.payload, last.module, last.target, synchronized=True)
        self._text = text

    def text(self) -> str:
        return self._text

    def _semantics(self, device: Device) -> Semantics:
        return device.generated
