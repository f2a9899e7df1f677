"""The stages of one dialogue, each written down as it ends."""

from pathlib import Path

from portwright.porting.results import Stage
from portwright.source.errors import InputError
from portwright.source.keys import redacted

FOLDER_NAME = "portwright-stages"
_MARK = "<!-- A stage of Portwright's model engine. Code in it may have failed verification. -->\n"


class Record:
    """In `folder`, it removes or replaces no file but those of an earlier record."""

    def __init__(self, folder: Path | None) -> None:
        self.stages: list[Stage] = []
        self._folder = folder
        for file in folder.glob("[0-9][0-9]*-*.md") if folder else ():
            if file.is_file() and file.read_bytes().startswith(_MARK.encode()):
                file.unlink()

    def add(self, name: str, outcome: str, detail: str = "", *, prompt: str = "", text: str = "") -> None:
        detail, text, file = redacted(detail), redacted(text), ""
        if self._folder:
            path = self._folder / f"{len(self.stages) + 1:02}-{name}.md"
            parts = {"Outcome": ": ".join(filter(None, (outcome, detail))), "Prompt": redacted(prompt), "Text": text}
            body = "".join(f"\n# {title}\n\n{part}\n" for title, part in parts.items() if part)
            try:
                self._folder.mkdir(parents=True, exist_ok=True)
                with path.open("x", encoding="utf-8", errors="replace") as out:
                    out.write(_MARK + body)
            except OSError as error:
                raise InputError(f"cannot be written: {error.strerror}", "give --stages another folder", path) from None
            file = str(path)
        self.stages.append(Stage(name=name, outcome=outcome, detail=detail, text=text, file=file))
