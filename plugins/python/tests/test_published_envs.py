"""No false alarm on envs that others have written."""

import importlib

import gymnasium as gym
import pytest

import scrutineer

pytestmark = pytest.mark.slow

IDS = [
    name
    for name, spec in gym.registry.items()
    if str(spec.entry_point).startswith(("gymnasium.envs.classic", "gymnasium.envs.toy_text"))
]
MINIGRID = ["Empty-5x5", "DoorKey-5x5", "LavaGapS5", "Dynamic-Obstacles-5x5", "GoToDoor-5x5"]
PARALLEL = ["mpe2.simple_speaker_listener_v4", "mpe2.simple_crypto_v3", "pettingzoo.classic.rps_v2"]


@pytest.mark.parametrize("name", IDS)
def test_gymnasium(name):
    scrutineer.check_env(lambda: gym.make(name)).assert_ok()


@pytest.mark.parametrize("name", IDS)
def test_gymnasium_as_a_vector(name):
    scrutineer.check_vector_env(lambda count: gym.make_vec(name, count)).assert_ok()


@pytest.mark.parametrize("name", MINIGRID)
def test_minigrid(name):
    scrutineer.check_env(lambda: gym.make(f"minigrid:MiniGrid-{name}-v0")).assert_ok()


@pytest.mark.parametrize("module", PARALLEL)
def test_parallel_envs(module):
    scrutineer.check_parallel_env(importlib.import_module(module).parallel_env).assert_ok()
