"""An analysis as SARIF 2.1.0, for code scanning and editors."""

import json
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from portwright.porting.results import AnalysisReport, Loop
from portwright.report.plain import from_here, printable

_RULES = {
    "parallel": "The loop is safe to run in parallel for every input.",
    "guarded": "The loop is safe to run in parallel when a run-time condition holds.",
    "serial": "A dependence keeps the loop serial.",
    "unknown": "Something in the loop was not understood.",
}


def to_sarif(report: AnalysisReport) -> str:
    rules = [{"id": verdict, "shortDescription": {"text": text}} for verdict, text in _RULES.items()]
    notifications = [
        {
            "level": "error",
            "message": _message(f"{skipped.message} Remedy: {skipped.remedy}"),
            "locations": [_location(report.root, skipped.file, skipped.line)],
        }
        for skipped in report.skipped
    ]
    run = {
        "tool": {"driver": {"name": "Portwright", "version": version("portwright"), "rules": rules}},
        "invocations": [{"executionSuccessful": not report.skipped, "toolExecutionNotifications": notifications}],
        "results": [_result(loop, report.root) for loop in report.loops],
    }
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json.dumps(log, indent=2) + "\n"


def _result(loop: Loop, root: str) -> dict[str, Any]:
    reasons = [reason.message + (f" (remedy: {reason.remedy})" if reason.remedy else "") for reason in loop.reasons]
    accesses = dict.fromkeys(place for reason in loop.reasons for place in reason.accesses)
    return {
        "ruleId": loop.verdict,
        "ruleIndex": list(_RULES).index(loop.verdict),
        "level": "note",
        "message": _message(" ".join([_RULES[loop.verdict], "; ".join(reasons)]).strip()),
        "locations": [{**_location(root, loop.file, loop.line), "logicalLocations": [{"name": loop.function}]}],
        "relatedLocations": [
            {"id": number, **_location(root, place.file, place.line), "message": _message(place.text)}
            for number, place in enumerate(accesses)
        ],
        "partialFingerprints": {"loopId/v1": loop.id},
        "properties": loop.model_dump(include={"depth", "private", "reductions", "assumptions", "seconds"}),
    }


def _message(text: str) -> dict[str, str]:
    """SARIF reads `[a](1)` as a link and `{0}` as a placeholder."""
    return {"text": printable(text).replace("](", "] (").replace("{", "{{").replace("}", "}}")}


def _location(root: str, file: str, line: int) -> dict[str, Any]:
    path = from_here(root, file)
    uri = Path(path).as_uri() if Path(path).is_absolute() else quote(os.fsencode(path))
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, **({"region": {"startLine": line}} if line else {})}}
