"""Asking a named model. No SDK is loaded until an answer is missing from the cache."""

from portwright.engines.model.providers.asking import Model, open_model
from portwright.engines.model.providers.exchange import Completion, Limits, Message, ModelError

__all__ = ["Completion", "Limits", "Message", "Model", "ModelError", "open_model"]
