"""hoist-gpt2 with OpenAI's own weights and vocabulary, against transformers."""

import functools
import json
import random
import shutil

import pytest
from transformers import GPT2Config, GPT2LMHeadModel

from download import download
from gpt2_example import DEVICES, ON_CPU, Example, Reference, assert_agrees
from mpirun import LOOPBACK, mpirun, require_mpi

pytestmark = pytest.mark.release_only

BUDGET = 256 << 20
PROMPTS = {
    "plain": "The best way to move a mountain is",
    "code": "def fibonacci(n):\n    if n < 2:",
    "non-ascii": "Zoë's café in 東京 serves crème brûlée 🍮 and",
}
AWKWARD_TEXTS = {
    "spaces": "  two  spaces,\ttabs\t\t, lines\r\n\r\n \n and a trail   ",
    "only a space": " ",
    "contractions": "I'll say it's 'tis, THEY'RE, we'd've, o'clock, ''s and it’s",
    "numbers": "3.14159 1,000,000 x86_64 ½ ² Ⅻ ٣٤٥ 0x1F",
    "markers": "<|endoftext|>a  <|endoftext|>  b<|endoftext|><|endoftext|> <|endoftext| <|",
    "scripts": "Привет, мир! 你好，世界。 مرحبا नमस्ते ไทย 한국어",
    "emoji": "👩\u200d👩\u200d👧 🇳🇴 ❤\ufe0f e\u0301 \U0010ffff",
    "unicode spaces": "a\xa0b \u2003c\u3000\u3000d\x85\x85e \u180e\u180ef\u200b \u2028g \ufeff",
    "controls": "\x01\x1b[0m \x1c\x1d \x1f\x0b\x0c \x7f\xad",
    "like a flag": "--tokens=3",
    "runs": "a" * 999 + " " + "=" * 777 + "ha" * 301 + "\n" * 9,
}


@pytest.fixture(scope="module")
def gpt2(build_dir):
    return Example(build_dir / "bin" / "hoist-gpt2")


@pytest.fixture(scope="module")
def folder():
    return download("gpt2")


@pytest.fixture(scope="module")
def reference(folder):
    reference = Reference(folder)
    reference.generate = functools.cache(reference.generate)
    return reference


@pytest.fixture(scope="module")
def vocabulary_only(folder, tmp_path_factory):
    """The real vocabulary on a model that costs nothing to run."""
    small = tmp_path_factory.mktemp("vocabulary")
    config = GPT2Config(n_embd=4, n_head=1, n_layer=1, n_positions=8192)
    GPT2LMHeadModel(config).save_pretrained(small)
    for name in ("vocab.json", "merges.txt"):
        shutil.copy(folder / name, small)
    return small


@pytest.mark.parametrize("budgeted", [False, True], ids=["resident", "256MiB"])
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("prompt", PROMPTS.values(), ids=PROMPTS)
def test_32_greedy_tokens_equal_transformers(gpt2, folder, reference, prompt, device, budgeted):
    memory = ("--memory", "256MiB") if budgeted else ()
    result = gpt2.generate(folder, prompt, 32, *DEVICES[device], *memory)
    assert_agrees(result, reference.generate(prompt, 32))
    assert len(result["token_ids"]) == 32
    if budgeted:
        assert result["peak_bytes"] <= BUDGET < result["model_bytes"]


def test_two_ranks_give_the_tokens_of_transformers(build_dir, gpt2, folder, reference):
    require_mpi(build_dir)
    rank = [gpt2.program, folder, "--prompt", PROMPTS["plain"], "--tokens", 32, "--json", *ON_CPU]
    ran = mpirun(rank, rank, transport=LOOPBACK)
    assert ran.returncode == 0, ran.stderr
    result = json.loads(ran.stdout)
    assert_agrees(result, reference.generate(PROMPTS["plain"], 32))
    assert [stage["rank"] for stage in result["stages"] if stage["steps"]] == [0, 1]


@pytest.mark.parametrize("text", AWKWARD_TEXTS.values(), ids=AWKWARD_TEXTS)
def test_awkward_text_gets_the_tokens_of_transformers(gpt2, vocabulary_only, reference, text):
    result = gpt2.generate(vocabulary_only, text, 1, *ON_CPU)
    assert result["prompt_token_ids"] == reference.tokenizer.encode(text)


def test_shuffled_text_gets_the_tokens_of_transformers(gpt2, vocabulary_only, reference):
    characters = sorted(set("".join(AWKWARD_TEXTS.values())))
    pieces = [*characters, *[" ", "\n", "'", "'s", " the", "ing", "<|endoftext|>"] * 10]
    text = "".join(random.Random(2).choices(pieces, k=2500))
    result = gpt2.generate(vocabulary_only, text, 1, *ON_CPU)
    assert result["prompt_token_ids"] == reference.tokenizer.encode(text)
