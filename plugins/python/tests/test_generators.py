"""Functions of a seed, and of an array of seeds."""

import dataclasses

import numpy as np
import pytest
from support import assert_blames, fails, passes

import scrutineer


@dataclasses.dataclass
class Room:
    corner: tuple[int, int]
    tags: set[str]


def level(seed):
    rng = np.random.default_rng(seed)
    rooms = [Room(tuple(rng.integers(99, size=2)), {"a", "b"}) for _ in range(rng.integers(1, 5))]
    return {"heights": rng.random((4, 4), np.float32), "rooms": rooms, "exit": None}


def heights(seeds):
    return {"heights": np.stack([np.random.default_rng(seed).random(20) for seed in seeds])}


@pytest.mark.parametrize("function", [level, heights])
def test_a_correct_generator_is_green(function):
    passes(scrutineer.check_generator(function), "determinism.process", "diversity", "seeds.edges")


def one_stream(seeds):
    return np.random.default_rng(seeds[0]).random((len(seeds), 20))


def remembers(seed, earlier=[]):  # noqa: B006
    earlier.append(level(seed))
    return earlier[-1]


def divides_by_zero(seed):
    return {"slopes": [1.0, np.float64(1) / (seed - 700)]}


FAULTS = {
    "batch": (one_stream, "batch_independence", "alone"),
    "no rows": (lambda seeds: np.zeros(3), "construct", "no row for each"),
    "object": (lambda seed: object(), "construct", "holds a `object`"),
    "infinity": (divides_by_zero, "output.finite", "slopes[1]"),
    "few levels": (lambda seed: level(seed % 50), "diversity", "50 distinct"),
    "growth": (remembers, "memory.leaks", "still grows"),
    "hash": (lambda seed: level(hash(f"level {seed}") % 2**32), "determinism.process", "process"),
}


@pytest.mark.parametrize(("function", "name", "words"), FAULTS.values(), ids=FAULTS)
def test_a_fault_fails_its_check(function, name, words):
    fails(scrutineer.check_generator(function, only=name, no_shrink=True), name, words)


def test_seeds_have_32_bits_unless_more_are_asked_for():
    def legacy(seed):
        return np.random.RandomState(seed).rand(20)  # Blamed

    passes(scrutineer.check_generator(legacy, only="seeds.edges"), "seeds.edges")
    report = scrutineer.check_generator(legacy, only="construct", seed_bits=64)
    result = fails(report, "construct", "ValueError")
    assert_blames(result, legacy)
    assert "seed_bits=64" in result.repeat


def test_an_invariant_gets_the_result_itself():
    invariants = {"small": lambda made: len(made["rooms"]) < 4 or made["rooms"][0].corner[0] > 0}
    result = fails(scrutineer.check_generator(level, only="small", invariants=invariants), "small")
    assert not invariants["small"](level(result.at.seed))


def test_digests_show_a_drift(tmp_path):
    digests = tmp_path / "digests.json"
    scrutineer.record(level, digests, envs=8)
    passes(scrutineer.check_generator(level, only="drift", against=digests), "drift")
    report = scrutineer.check_generator(
        lambda seed: level(seed) | {"exit": 1}, name="level", only="drift", against=digests
    )
    fails(report, "drift", "exit")


def test_a_soak_finds_a_rare_seed_and_is_resumed_only_by_the_same_code(tmp_path):
    def rare(seed):
        return 1 / (seed - 2_345)  # Blamed

    result = scrutineer.soak(rare, 3_000, state=tmp_path).failures[0]
    assert result.at.seed == 2_345
    assert_blames(result, rare)
    assert not eval(result.repeat, {"scrutineer": scrutineer, "make": rare}).ok
    assert not scrutineer.soak(rare, 3_000, state=tmp_path).ok
    with pytest.raises(scrutineer.Error, match="another build"):
        scrutineer.soak(lambda seed: seed, 3_000, state=tmp_path, name="rare")


def of_torch(seed):
    import torch

    return torch.rand(20, generator=torch.Generator().manual_seed(seed), requires_grad=True)


def of_jax(seeds):
    import jax

    return jax.vmap(lambda seed: jax.random.uniform(jax.random.key(seed), (20,)))(seeds)


def of_warp(seed):
    import warp

    return warp.array(np.random.default_rng(seed).random((7, 3)), dtype=warp.vec3, device="cpu")


@pytest.mark.slow
@pytest.mark.parametrize("function", [of_torch, of_jax, of_warp])
def test_the_arrays_of_other_libraries_are_read(function):
    passes(scrutineer.check_generator(function), "determinism", "diversity")


@pytest.mark.slow
def test_the_global_generator_of_torch_is_watched():
    import torch

    def seeds_torch(seed):
        torch.manual_seed(seed)  # Blamed
        return torch.rand(20)

    report = scrutineer.check_generator(seeds_torch, only="process.state", no_shrink=True)
    assert_blames(fails(report, "process.state", "`torch`"), seeds_torch)
