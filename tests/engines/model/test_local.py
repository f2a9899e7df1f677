"""Checkpoints of both kinds, tiny and with random weights."""

import math

import pytest

from portwright.engines.model.providers import ModelError, open_model

pytestmark = pytest.mark.slow
WORDS = ["<pad>", "</s>", "<unk>", *"abcdefgh"]


def checkpoint(folder, separate, seed=0):
    import tokenizers
    import torch
    import transformers as hf

    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: k for k, w in enumerate(WORDS)}, unk_token="<unk>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    hf.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="</s>", pad_token="<pad>").save_pretrained(folder)
    torch.manual_seed(seed)
    common = {"vocab_size": len(WORDS), "n_positions": 16, "eos_token_id": 1, "pad_token_id": 0}
    if separate:
        sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
        model = hf.T5ForConditionalGeneration(hf.T5Config(**common, **sizes, decoder_start_token_id=0))
    else:
        model = hf.GPT2LMHeadModel(hf.GPT2Config(**common, bos_token_id=1, n_embd=8, n_layer=1, n_head=2))
    model.generation_config.suppress_tokens = [0, 1, 2]
    model.save_pretrained(folder)
    return f"local:{folder}"


@pytest.mark.parametrize("separate", [False, True], ids=["decoder", "encoder-decoder"])
def test_a_checkpoint_answers_within_its_context(tmp_path, separate):
    name = checkpoint(tmp_path, separate)
    model = open_model(name, cached=False)
    answers = model.ask("a b c", 3, max_tokens=8, temperature=1.5)
    assert {(len(x.text.split()), x.ending, x.prompt_tokens, x.answer_tokens) for x in answers} == {
        (8, "cut-off", 3, 8)
    }
    assert len({each.text for each in answers}) > 1
    assert model.ask("a b c", first=2, max_tokens=8, temperature=1.5) == answers[2:]
    assert model.ask("a b c")[0].answer_tokens == (15 if separate else 13)
    with pytest.raises(ModelError, match="has 20 tokens") as raised:
        model.ask("a " * 20)
    assert raised.value.kind == "context"
    # Untrained, it finds every word about as likely as any other.
    assert model.surprise("a b c d") == (None if separate else pytest.approx(4 * math.log(len(WORDS)), rel=0.1))


def test_answers_are_cached_until_the_checkpoint_changes(tmp_path):
    name = checkpoint(tmp_path, False)
    assert [open_model(name).ask("a")[0].cached for _ in range(2)] == [False, True]
    assert not open_model(checkpoint(tmp_path, False, seed=1)).ask("a")[0].cached


def test_a_folder_that_is_no_checkpoint(tmp_path):
    with pytest.raises(ModelError, match="cannot be loaded"):
        open_model(f"local:{tmp_path}").ask("a")
