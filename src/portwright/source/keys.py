"""Keys for model providers, which must reach the provider and nothing else."""

import os
import re
from collections.abc import Mapping

KEY_VARIABLES = (
    *("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_WEBHOOK_SECRET", "OPENAI_CUSTOM_HEADERS", "AZURE_OPENAI_API_KEY"),
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_IDENTITY_TOKEN", "ANTHROPIC_CUSTOM_HEADERS"),
    *("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"),
)
_SHORTEST = 8  # local servers take placeholders such as "none", which also occur in code


def _keys() -> list[str]:
    values = (os.environ.get(name, "").strip() for name in KEY_VARIABLES)
    return sorted((value for value in values if len(value) >= _SHORTEST), key=len, reverse=True)


def without_keys(environment: Mapping[str, str]) -> dict[str, str]:
    """For a child process. A copy of a key under another name goes too."""
    keys = _keys()
    return {name: value for name, value in environment.items() if name not in KEY_VARIABLES and value not in keys}


def redacted(text: str) -> str:
    """Also without the password of any URL."""
    for key in _keys():
        text = text.replace(key, "[key]")
    return re.sub(r"(?<=://)[^/\s@:\"']*:[^/\s@\"']+@", "", text)
