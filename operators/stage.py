"""What the operators with one input and one output share."""

from typing import Any, ClassVar

from holoscan.core import ExecutionContext, InputContext, OutputContext
from monai.deploy.core import Operator, OperatorSpec


class Stage(Operator):
    """Calls `apply` on what arrives at the port named by `takes`, and emits the result at that named by `gives`."""

    takes: ClassVar[str]
    gives: ClassVar[str]

    def setup(self, spec: OperatorSpec) -> None:
        spec.input(self.takes)
        spec.output(self.gives)

    def compute(self, op_input: InputContext, op_output: OutputContext, context: ExecutionContext) -> None:
        op_output.emit(self.apply(op_input.receive(self.takes)), self.gives)

    def apply(self, message: Any, /) -> Any:
        raise NotImplementedError
