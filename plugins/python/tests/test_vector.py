"""The contract of a `gymnasium.vector.VectorEnv`."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from support import LIMIT, Walk, fails, passes

import scrutineer


class Falls(Walk):
    """Its episodes end at different steps."""

    def step(self, action):
        observation, reward, _, truncated, info = super().step(action)
        return observation, reward, bool(abs(self.place[0]) > 3), truncated, info


def vector(mode, kind=SyncVectorEnv, **options):
    def make_one():
        return gym.wrappers.TimeLimit(Falls(), LIMIT)

    return lambda count: kind([make_one] * count, autoreset_mode=mode, **options)


def check(make, only=()):
    return scrutineer.check_vector_env(make, only=only, no_shrink=True, steps=64)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_each_mode_of_a_correct_vector_is_green(mode):
    passes(check(vector(mode)), "env.episodes", "env.final_observation", "reset.exact")


class IgnoresTheMask(SyncVectorEnv):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)


class KeepsItsFlags(SyncVectorEnv):
    def step(self, actions):
        before = self._truncations.copy()
        observations, rewards, terminated, truncated, info = super().step(actions)
        return observations, rewards, terminated, truncated | before, info


class GivesTheNextFirst(SyncVectorEnv):
    def step(self, actions):
        observations, *rest, info = super().step(actions)
        for index in np.flatnonzero(info.get("_final_obs", [])):
            info["final_obs"][index] = observations[index].copy()
        return observations, *rest, info


class Squeezes(SyncVectorEnv):
    def step(self, actions):
        observations, rewards, *rest = super().step(actions)
        return observations, rewards.squeeze(), *rest


class PaysForResets(SyncVectorEnv):
    def step(self, actions):
        observations, rewards, *rest = super().step(actions)
        return observations, rewards - 1, *rest


FAULTS = {
    "reward": (vector("NextStep", PaysForResets), "env.episodes", "is rewarded"),
    "mask": (vector("Disabled", IgnoresTheMask), "env.episodes", "`reset_mask`"),
    "flags": (vector("NextStep", KeepsItsFlags), "env.episodes", "only reset it"),
    "final": (vector("SameStep", GivesTheNextFirst), "env.final_observation", "episode's first"),
    "one sub-env": (vector("NextStep", Squeezes), "env.api", "`num_envs=1`"),
    "no copy": (vector("NextStep", copy=False), "env.aliasing", "rewrote"),
    "count": (lambda count: vector("NextStep")(2), "construct", "it made 2"),
}


@pytest.mark.parametrize(("make", "name", "words"), FAULTS.values(), ids=FAULTS)
def test_a_fault_fails_its_check(make, name, words):
    fails(check(make, name), name, words)
