"""One request in a process of its own: JSON on standard input, and JSON on standard output."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from portwright import api
from portwright.serve.confinement import check_request, confine_this_process
from portwright.source.errors import PortwrightError


def answer(command: str, arguments: dict[str, Any], root: Path, settings: dict[str, Any]) -> dict[str, Any]:
    try:
        check_request(arguments, root)
        os.chdir(root)
        confine_this_process(root, map(Path, settings["sandbox_read"]))
        sides = [arguments.pop(name) for name in ("paths", "original", "port") if name in arguments]
        # A model would send the source away, and the assistant is one already.
        report = getattr(api, command)(*sides, **arguments, **settings, sandbox=True, engine="compiler")
    except PortwrightError as error:
        return {"error": str(error)}
    except OSError as error:
        return {"error": f"{error.filename}: {error.strerror}" if error.filename else str(error)}
    return {"report": report.model_dump()}


if __name__ == "__main__":
    request = json.load(sys.stdin)
    result = answer(request["command"], request["arguments"], Path(request["root"]), request["settings"])
    print(json.dumps(result))
