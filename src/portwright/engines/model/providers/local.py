"""A Transformers model in this process: a decoder or an encoder-decoder, from the hub or from a folder."""

import threading
import time
from functools import cached_property
from pathlib import Path
from typing import Any

from portwright.engines.model.providers.exchange import Completion, Message, ModelError, Request
from portwright.run.trees import content_stamp
from portwright.source.extras import require_extra

_UNSTATED_LENGTH = 10**9  # a tokenizer without a limit reports a huge one


class LocalModel:
    def __init__(self, name: str, seconds: float) -> None:
        require_extra("train", "a local model", "transformers", "torch")
        folder = Path(name).expanduser()
        self._folder = folder.resolve() if folder.is_dir() else None
        if not self._folder and name.startswith(("/", ".", "~")):
            raise ModelError("not-found", f"there is no folder {name}", "name a checkpoint's folder, or a hub model")
        self._name, self._seconds = str(self._folder or name), seconds
        self._turn = threading.Lock()

    @cached_property
    def identity(self) -> tuple[object, ...]:
        return "local", self._name, content_stamp(self._folder.iterdir()) if self._folder else ""

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        import torch
        import transformers as hf

        try:
            # A checkpoint is data: neither its own Python files nor its pickles may run.
            config = hf.AutoConfig.from_pretrained(self._name, trust_remote_code=False)
            kind: Any = hf.AutoModelForSeq2SeqLM if config.is_encoder_decoder else hf.AutoModelForCausalLM
            tokenizer = hf.AutoTokenizer.from_pretrained(self._name, trust_remote_code=False)
            on_gpu = torch.cuda.is_available()
            precision = "auto" if on_gpu else torch.float32
            model = kind.from_pretrained(self._name, dtype=precision, trust_remote_code=False, weights_only=True)
        except Exception as error:  # the hub, JSON, safetensors and torch each raise their own
            why = str(error).strip().partition("\n")[0][:300]
            remedy = "name a model on the hub, or a folder written by save_pretrained with its tokenizer"
            raise ModelError("not-found", f"{self._name} cannot be loaded: {why}", remedy) from None
        return tokenizer, model.to("cuda" if on_gpu else "cpu").eval()

    @cached_property
    def _context(self) -> int:
        tokenizer, model = self._loaded
        stated = (getattr(model.config, name, None) for name in ("max_position_embeddings", "n_positions"))
        return int(next(filter(None, stated), min(tokenizer.model_max_length, _UNSTATED_LENGTH)))

    def _encoded(self, messages: tuple[Message, ...]) -> Any:
        """A model without a chat template gets the user's words alone, to continue."""
        tokenizer, model = self._loaded
        if tokenizer.chat_template:
            turns = [vars(each) for each in messages]
            text = tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
        else:
            text = "\n\n".join(each.content for each in messages if each.role != "system")
        found = tokenizer(text, return_tensors="pt", add_special_tokens=not tokenizer.chat_template, verbose=False)
        if (length := found["input_ids"].shape[1]) + (not model.config.is_encoder_decoder) > self._context:
            raise ModelError("context", f"the prompt has {length} tokens, and {self._name} holds {self._context}")
        return found["input_ids"].to(model.device)

    def complete(self, request: Request) -> Completion:
        """Without a temperature, the first sample is greedy and the others are drawn at 0.8."""
        import torch

        with self._turn, torch.inference_mode(), torch.random.fork_rng():
            tokenizer, model = self._loaded
            prompt = self._encoded(request.messages)
            length, separate = prompt.shape[1], model.config.is_encoder_decoder
            room = min(request.max_tokens, self._context - (1 if separate else length))
            heat = 0.8 * bool(request.sample) if request.temperature is None else request.temperature
            drawing = {"do_sample": True, "temperature": heat} if heat else {"do_sample": False}
            torch.manual_seed(request.sample)
            started = time.monotonic()
            tokens = model.generate(
                prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=room, max_time=self._seconds, **drawing
            )[0, 1 if separate else length :].tolist()
        ends = model.generation_config.eos_token_id
        ended = not tokens or tokens[-1] in (ends if isinstance(ends, list) else [ends])
        if not ended and len(tokens) < room and time.monotonic() - started >= self._seconds:
            raise ModelError("timeout", f"{self._name} did not finish within {self._seconds:g} s")
        text = tokenizer.decode(tokens, skip_special_tokens=True)
        return Completion(text, "complete" if ended else "cut-off", length, len(tokens))

    def surprise(self, text: str) -> float | None:
        import torch

        with self._turn, torch.inference_mode():
            tokenizer, model = self._loaded
            if model.config.is_encoder_decoder:
                return None
            start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
            tokens = [start] * (start is not None) + tokenizer(text, add_special_tokens=False)["input_ids"]
            if len(tokens) > self._context:
                raise ModelError("context", f"the text has {len(tokens)} tokens; {self._name} holds {self._context}")
            ids = torch.tensor([tokens], device=model.device)
            logits = model(ids).logits[0, :-1].float()
            return float(torch.nn.functional.cross_entropy(logits, ids[0, 1:], reduction="sum"))
