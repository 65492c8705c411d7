"""hoist-gpt2 on a tiny generated model, which is quick enough for the sanitizers."""

import json
import re
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from gpt2_example import (
    CONTEXT,
    DEVICES,
    ON_CPU,
    PROMPT,
    Example,
    Reference,
    assert_agrees,
    save_tiny_model,
)
from mpirun import LOOPBACK, SHARED_MEMORY, mpirun, require_mpi

TOKENS = 12


def edit_json(file, change):
    document = json.loads(file.read_text())
    change(document)
    file.write_text(json.dumps(document))


def edit_config(folder, **settings):
    edit_json(folder / "config.json", lambda config: config.update(settings))


def edit_tensors(folder, change):
    file = folder / "model.safetensors"
    tensors = {name: tensor.clone() for name, tensor in load_file(file).items()}
    save_file(change(tensors), file, metadata={"format": "pt"})


@pytest.fixture(scope="module")
def gpt2(build_dir):
    return Example(build_dir / "bin" / "hoist-gpt2")


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("tiny-gpt2"))


@pytest.fixture(scope="module")
def expected(tiny):
    expected = Reference(tiny).generate(PROMPT, TOKENS)
    assert len(set(expected["token_ids"])) > TOKENS / 2, "a model that repeats itself shows little"
    return expected


@pytest.fixture
def folder(tiny, tmp_path):
    """A copy to change."""
    return shutil.copytree(tiny, tmp_path / "model")


@pytest.fixture(scope="module")
def largest_group(tiny):
    """A layer. Its tensors are multiples of 256 bytes, so no device pads them."""
    tensors = load_file(tiny / "model.safetensors")
    return sum(tensor.nbytes for name, tensor in tensors.items() if ".h.0." in name)


@pytest.mark.parametrize("device", DEVICES)
def test_a_resident_model_agrees_with_transformers(gpt2, tiny, expected, device):
    result = gpt2.generate(tiny, PROMPT, TOKENS, *DEVICES[device])
    assert_agrees(result, expected)
    assert result["streamed_bytes"] == 0
    assert result["simulated"] == (device == "sim")
    assert result["tokens_per_second"] > 0


@pytest.mark.parametrize("groups", [1, 2.5, 5])
@pytest.mark.parametrize("device", DEVICES)
def test_any_budget_from_the_largest_group_up_gives_the_same_tokens(
    gpt2, tiny, expected, largest_group, device, groups
):
    budget = int(groups * largest_group)
    result = gpt2.generate(tiny, PROMPT, TOKENS, *DEVICES[device], "--memory", str(budget))
    assert_agrees(result, expected)
    assert result["streamed_bytes"] > 0
    assert result["peak_bytes"] <= budget


@pytest.mark.parametrize("groups", [None, 1.5])
@pytest.mark.parametrize("others", [["sim:1"], ["cpu", "sim:1"]], ids="+".join)
def test_several_devices_give_the_same_tokens(gpt2, tiny, expected, largest_group, others, groups):
    flags = [*DEVICES["sim"], "--set", "backends.sim.devices=2"]
    flags += [word for device in others for word in ("--device", device)]
    flags += ["--memory", str(int(groups * largest_group))] if groups else []
    result = gpt2.generate(tiny, PROMPT, TOKENS, *flags)
    assert_agrees(result, expected)
    assert len(result["stages"]) == 1 + len(others)
    assert (result["streamed_bytes"] > 0) == bool(groups)
    for stage in result["stages"]:
        assert stage["steps"] > 0
        assert not groups or stage["peak_bytes"] <= groups * largest_group


@pytest.fixture
def rank(build_dir, gpt2, tiny):
    """The command of one rank."""
    require_mpi(build_dir)

    def command(*flags, folder=tiny, prompt=PROMPT):
        return [gpt2.program, folder, "--prompt", prompt, "--tokens", TOKENS, "--json", *flags]

    return command


@pytest.mark.parametrize("streams", [False, True])
def test_two_ranks_give_the_same_tokens(rank, expected, largest_group, streams):
    flags = ON_CPU
    if streams:
        flags = [*DEVICES["sim"], "--device", "sim:1", "--device", "sim:2"]
        flags += ["--set", "backends.sim.devices=3", "--memory", int(1.5 * largest_group)]
    ran = mpirun(rank(*flags), rank(*flags), transport=SHARED_MEMORY if streams else LOOPBACK)
    assert (ran.returncode, ran.stderr) == (0, "")
    result = json.loads(ran.stdout)
    assert_agrees(result, expected)
    assert (result["streamed_bytes"] > 0) == streams
    places = [(0, "sim:0"), (0, "sim:2"), (1, "sim:1")] if streams else [(0, "cpu:0"), (1, "cpu:0")]
    assert [(one["rank"], one["device"]) for one in result["stages"] if one["steps"]] == places


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (("--set", "host.nonsense=1"), 2, "host.nonsense"),
        (("--device", "sim:7"), 2, "rank 1: .*sim:7"),
        (("--prompt", "a heavy load"), 2, "rank 1: --prompt or --tokens differs"),
        (("--set", "backends.sim.fail_at=stream:1"), 1, "rank 1: sim:0"),
        (("--set", "backends.sim.fail_at=call:30"), 1, "rank 1: sim:0"),
    ],
    ids=["before the job", "at its start", "another prompt", "in loading", "in mid-run"],
)
def test_a_failure_on_one_rank_ends_the_job_with_its_message(rank, flags, status, message):
    second = rank(prompt=flags[1]) if flags[0] == "--prompt" else rank(*flags)
    ran = mpirun(rank("--device", "sim"), [*second, "--device", "sim"])
    assert (ran.returncode, ran.stdout) == (status, "")
    assert re.search(f"hoist-gpt2: error: .*{message}", ran.stderr), ran.stderr


def test_ranks_with_different_weights_are_refused(rank, folder):
    name = "transformer.h.4.mlp.c_fc.weight"
    edit_tensors(folder, lambda tensors: tensors | {name: tensors[name] * 1.001})
    ran = mpirun(rank(), rank(folder=folder))
    assert (ran.returncode, ran.stdout) == (2, "")
    assert re.search(f"rank 1: {folder}.*not the checkpoint of rank 0.*{name}", ran.stderr)


@pytest.mark.parametrize("key", ["n_head", "eos_token_id"])
def test_ranks_with_different_configs_are_refused(rank, folder, expected, key):
    edit_config(folder, **{key: 1 if key == "n_head" else expected["token_ids"][1]})
    ran = mpirun(rank(), rank(folder=folder))
    assert (ran.returncode, ran.stdout) == (2, "")
    assert "rank 1: config.json differs from that of rank 0" in ran.stderr


def test_ranks_that_share_a_device_divide_its_memory(rank, expected, largest_group):
    command = rank(*ON_CPU, "--memory", 3 * largest_group)
    result = json.loads(mpirun(command, command).stdout)
    assert_agrees(result, expected)
    assert result["peak_bytes"] <= 3 * largest_group


def test_without_flags_it_prints_the_whole_text_from_a_real_device(gpt2, tiny, expected):
    result = gpt2.run(tiny, "--prompt", PROMPT, "--tokens", str(TOKENS))
    assert result.returncode == 0
    assert result.stdout.decode() == f"{PROMPT}{expected['text']}\n"
    assert "on cpu:0," in result.stderr.decode()


def test_a_config_file_sets_the_budget_and_set_overrides_it(gpt2, tiny, tmp_path):
    config = tmp_path / "hoist.toml"
    config.write_text('[devices.cpu]\nmemory = "512KiB"\n')
    flags = (*ON_CPU, "--config", config)
    assert gpt2.generate(tiny, PROMPT, 1, *flags)["streamed_bytes"] > 0
    roomy = gpt2.generate(tiny, PROMPT, 1, "--set", "devices.cpu.memory=64MiB", *flags)
    assert roomy["streamed_bytes"] == 0


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_narrow_weights_are_widened_on_their_way(gpt2, folder, dtype):
    edit_tensors(folder, lambda tensors: {name: t.to(dtype) for name, t in tensors.items()})
    result = gpt2.generate(folder, PROMPT, TOKENS, *DEVICES["sim"], "--memory", "512KiB")
    assert_agrees(result, Reference(folder).generate(PROMPT, TOKENS))


def test_names_need_no_prefix_and_stored_masks_are_not_loaded(gpt2, folder, expected):
    before = gpt2.generate(folder, PROMPT, 1, *ON_CPU)
    masks = {
        "h.0.attn.bias": torch.ones(1, 1, CONTEXT, CONTEXT, dtype=torch.bool),
        "h.0.attn.masked_bias": torch.tensor(-1e4),
    }
    edit_tensors(folder, lambda ts: {n.removeprefix("transformer."): ts[n] for n in ts} | masks)
    result = gpt2.generate(folder, PROMPT, TOKENS, *ON_CPU)
    assert_agrees(result, expected)
    assert result["model_bytes"] == before["model_bytes"]


def test_an_untied_head_scores_the_tokens(gpt2, tmp_path):
    save_tiny_model(tmp_path, tie_word_embeddings=False)
    result = gpt2.generate(tmp_path, PROMPT, TOKENS, *ON_CPU)
    assert_agrees(result, Reference(tmp_path).generate(PROMPT, TOKENS))


def test_generation_stops_where_the_model_ends_the_text(gpt2, folder, expected):
    edit_config(folder, eos_token_id=expected["token_ids"][3])
    result = gpt2.generate(folder, PROMPT, TOKENS, *ON_CPU)
    assert_agrees(result, Reference(folder).generate(PROMPT, TOKENS))
    assert len(result["token_ids"]) <= 4


def test_the_context_can_be_filled_but_not_exceeded(gpt2, tiny, expected):
    room = CONTEXT - len(expected["prompt_token_ids"])
    result = gpt2.generate(tiny, PROMPT, room, *ON_CPU)
    assert_agrees(result, Reference(tiny).generate(PROMPT, room))
    assert "\N{REPLACEMENT CHARACTER}" in result["text"], "random bytes should test the decoder"
    message = gpt2.refusal(tiny, "--prompt", PROMPT, "--tokens", str(room + 1))
    assert f"{room + 1} new ones exceed the model's context of {CONTEXT}" in message


def test_files_saved_on_windows_read_like_clean_ones(gpt2, folder, expected):
    for name in ("config.json", "vocab.json", "merges.txt"):
        text = (folder / name).read_text(encoding="utf-8")
        (folder / name).write_text(text + "\n", encoding="utf-8-sig", newline="\r\n")
    assert_agrees(gpt2.generate(folder, PROMPT, TOKENS, *ON_CPU), expected)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "--prompt is required"),
        (["--prompt", ""], "the prompt is empty"),
        (["--prompt", b"caf\xe9 au lait"], "not valid UTF-8 at byte 3"),
        (["--prompt", "a" * 100_000], "exceed the model's context"),
        (["--prompt", "a", "--tokens", "0"], "at least 1"),
        (["--prompt", "a", "--tokens", "-3"], "at least 1"),
        (["--prompt", "a", "--tokens", "many"], "--tokens"),
        (["--prompt", "a", "--device", "abacus"], "abacus"),
        (["--prompt", "a", "--memory", "plenty"], "plenty"),
        (["--prompt", "a", "--memory", "64KiB"], "64.0 KiB"),
        (["--prompt", "a", "--config", "absent.toml"], "absent.toml"),
    ],
)
def test_bad_usage_is_refused_with_its_cause(gpt2, tiny, flags, cause):
    assert cause in gpt2.refusal(tiny, *flags)


@pytest.mark.parametrize("name", ["config.json", "vocab.json", "merges.txt", "model.safetensors"])
def test_a_missing_or_malformed_file_is_named(gpt2, folder, name):
    (folder / name).write_bytes(b"<html>\x1b[2J\xff")
    message = gpt2.refusal(folder, "--prompt", PROMPT)
    assert str(folder / name) in message
    assert "\x1b" not in message
    (folder / name).unlink()
    message = gpt2.refusal(folder, "--prompt", PROMPT)
    assert str(folder) in message
    assert name.removeprefix("model.") in message


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model_type": "llama"}, "model_type is llama"),
        ({"activation_function": "relu"}, "activation_function is relu"),
        ({"scale_attn_by_inverse_layer_idx": True}, "scale_attn_by_inverse_layer_idx is true"),
        ({"n_head": 0}, "n_head is 0"),
        ({"n_head": 5}, "not a multiple of n_head"),
        ({"n_layer": "six"}, "n_layer cannot be a JSON string"),
        ({"n_layer": 10_000_000}, 'no tensor "transformer.h.6.ln_1.weight"'),
        ({"n_inner": 128}, "has shape [64, 192], but config.json implies [64, 128]"),
        ({"vocab_size": 100}, "below the model's vocab_size, 100"),
    ],
)
def test_a_config_that_the_kernels_cannot_follow_is_refused(gpt2, folder, settings, cause):
    edit_config(folder, **settings)
    assert cause in gpt2.refusal(folder, "--prompt", PROMPT)


def test_integer_weights_are_refused(gpt2, folder):
    edit_tensors(folder, lambda tensors: {name: t.to(torch.int8) for name, t in tensors.items()})
    assert '"transformer.wte.weight" is i8' in gpt2.refusal(folder, "--prompt", PROMPT)


def test_a_vocabulary_that_lacks_a_token_is_refused(gpt2, folder):
    edit_json(folder / "vocab.json", lambda tokens: tokens.pop("~"))
    assert 'vocab.json lacks the token "~"' in gpt2.refusal(folder, "--prompt", PROMPT)
    (folder / "merges.txt").write_text("#version: 0.2\nq q\n")
    assert 'merges.txt:2: "qq" is not in vocab.json' in gpt2.refusal(folder, "--prompt", PROMPT)
