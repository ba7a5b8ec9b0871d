"""Adds to the OpenAPI schema the refusals that all routes share, which no view declares by itself."""

from typing import Any

_MEANINGS = {
    "400": "The input is wrong.",
    "401": "The token is missing, unknown, revoked or expired.",
    "403": "The role, or the token's scope or environment, does not allow this.",
    "404": "There is no such thing.",
    "406": "The Accept header rules out the answer.",
    "409": "The state has moved, or does not allow this.",
    "413": "The input is too large.",
    "415": "The body has another content type.",
    "429": "The token has made too many requests.",
    "503": "Weir is busy. Send it again.",
}
_ERROR = {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}
_RETRY_AFTER = {"Retry-After": {"description": "Seconds to wait.", "required": True, "schema": {"type": "integer"}}}
_INTAKE = ("/api/v1/lineage", "/api/v1/lineage/batch")


def add_refusals(result: dict[str, Any], **unused: Any) -> dict[str, Any]:
    result["components"]["schemas"]["Error"] = _ERROR
    for path, operations in result["paths"].items():
        for method, operation in operations.items():
            answers = operation["responses"]
            for status in _statuses(path, method, "requestBody" in operation) | (answers.keys() & _MEANINGS.keys()):
                if "content" not in answers.get(status, {}):
                    answers[status] = _refusal(status)
            operation["responses"] = dict(sorted(answers.items()))
    return result


def _statuses(path: str, method: str, has_body: bool) -> set[str]:
    found = {"400", "401", "403", "406", "503" if path in _INTAKE else "429"}
    if "{" in path:
        found.add("404")
    if method != "get" and path not in _INTAKE:
        found.add("409")
    return found | {"413", "415"} if has_body else found


def _refusal(status: str) -> dict[str, Any]:
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
    headers = {"headers": _RETRY_AFTER} if status in ("429", "503") else {}
    return {"description": _MEANINGS[status], "content": content, **headers}
