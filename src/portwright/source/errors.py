"""The errors that reach the user, each with its exit status."""

from pathlib import Path


class PortwrightError(Exception):
    """A failure with a place, a cause and a way out."""

    exit_status = 2

    def __init__(self, message: str, remedy: str = "", file: Path | str | None = None, line: int = 0) -> None:
        super().__init__(message, remedy, file, line)
        self.message = message
        self.remedy = remedy
        self.file = file
        self.line = line

    def __str__(self) -> str:
        place = "" if self.file is None else f"{self.file}:{self.line}: " if self.line else f"{self.file}: "
        return place + self.message + (f"\n  remedy: {self.remedy}" if self.remedy else "")


class InputError(PortwrightError):
    """Bad usage or input, including an original that fails to build or crashes."""


class UndecidedError(PortwrightError):
    """No answer could be reached: a tool is missing or time ran out."""

    exit_status = 3
