"""The one exception with fields of its own. The core makes the rest."""

from collections.abc import Sequence

from pycudac._core import Error


class CompileError(Error):
    """Kernel source did not compile. `stderr` holds the compiler's diagnostics."""

    __module__ = "pycudac.driver"

    def __init__(
        self,
        msg: str,
        command_line: Sequence[str] = (),
        stdout: str | None = None,
        stderr: str | None = None,
    ) -> None:
        super().__init__(msg, command_line, stdout, stderr)
        self.msg = msg
        self.command_line = command_line
        self.stdout = stdout
        self.stderr = stderr

    def __str__(self) -> str:
        return "\n".join(part.rstrip() for part in (self.msg, self.stdout, self.stderr) if part)
