"""An analysis or an audit as SARIF 2.1.0, for code scanning and editors."""

import json
import os
from collections.abc import Sequence
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from portwright.audit.codes import CODES
from portwright.audit.results import CheckReport, Finding
from portwright.porting.results import AnalysisReport, Loop, Skipped
from portwright.report.plain import from_here, printable

_RULES = {
    "parallel": "The loop is safe to run in parallel for every input.",
    "guarded": "The loop is safe to run in parallel when a run-time condition holds.",
    "serial": "A dependence keeps the loop serial.",
    "unknown": "Something in the loop was not understood.",
}


def to_sarif(report: AnalysisReport) -> str:
    rules = [{"id": verdict, "shortDescription": {"text": text}} for verdict, text in _RULES.items()]
    return _log(rules, [_result(loop, report.root) for loop in report.loops], _unread(report.skipped, report.root))


def findings_to_sarif(report: CheckReport) -> str:
    """What no run could settle is a result of the kind `open`."""
    findings = [*report.findings, *report.unsettled]
    remedies = {finding.code: finding.remedy for finding in findings}
    rules = [
        {
            "id": code,
            "shortDescription": _message(CODES[code].meaning if code in CODES else f"A fault seen in a run: {code}."),
            "help": _message(remedy),
        }
        for code, remedy in remedies.items()
    ]
    results = [
        {
            "ruleIndex": list(remedies).index(finding.code),
            **({"level": "error"} if number < len(report.findings) else {"kind": "open", "level": "none"}),
            **_finding(finding, report.root),
        }
        for number, finding in enumerate(findings)
    ]
    errors = _unread(report.skipped, report.root)
    if report.status == "undecided":
        errors.append({"level": "error", "message": _message(report.summary)})
    return _log(rules, results, errors)


def _log(rules: Sequence[object], results: Sequence[object], errors: Sequence[object]) -> str:
    run = {
        "tool": {"driver": {"name": "Portwright", "version": version("portwright"), "rules": rules}},
        "invocations": [{"executionSuccessful": not errors, "toolExecutionNotifications": errors}],
        "results": results,
    }
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json.dumps(log, indent=2) + "\n"


def _unread(files: Sequence[Skipped], root: str) -> list[dict[str, Any]]:
    return [
        {
            "level": "error",
            "message": _message(f"{skipped.message} Remedy: {skipped.remedy}"),
            "locations": [_location(root, skipped.file, skipped.line)],
        }
        for skipped in files
    ]


def _finding(finding: Finding, root: str) -> dict[str, Any]:
    related = [
        (place, role) for place, role in ((finding.other, "other access"), (finding.directive, "directive")) if place
    ]
    location = _location(root, finding.file, finding.line)
    identity = "\0".join([finding.function, finding.variable, finding.text])
    return {
        "ruleId": finding.code,
        "message": _message(f"{finding.message} (remedy: {finding.remedy})"),
        "locations": [location | ({"logicalLocations": [{"name": finding.function}]} if finding.function else {})],
        "relatedLocations": [
            {"id": number, **_location(root, place.file, place.line), "message": _message(f"{role}: {place.text}")}
            for number, (place, role) in enumerate(related)
        ],
        "partialFingerprints": {"finding/v1": sha256(os.fsencode(identity)).hexdigest()[:16]},
        "properties": {"foundBy": finding.found_by, **finding.model_dump(include={"variable", "example", "fix"})},
    }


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
