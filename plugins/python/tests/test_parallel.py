"""The contract of a `pettingzoo.ParallelEnv`."""

import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils import parallel_to_aec
from support import fails, passes

import scrutineer

SIZES = {"scout": 2, "tank": 3, 7: 1}


class Patrol(ParallelEnv):
    """Agents with different spaces and masks. The scout leaves early, and agent 7 comes late."""

    metadata = {"name": "patrol"}
    render_mode = None
    max_cycles = 10

    def __init__(self):
        self.possible_agents = list(SIZES)
        self.seen = {agent: spaces.Box(0, 50, (size,)) for agent, size in SIZES.items()}
        self.moves = {agent: spaces.Discrete(size + 2) for agent, size in SIZES.items()}

    def observation_space(self, agent):
        return self.seen[agent]

    def action_space(self, agent):
        return self.moves[agent]

    def observe(self, agents):
        return {agent: np.full(SIZES[agent], self.places[agent], np.float32) for agent in agents}

    def inform(self, agents):
        return {agent: {"action_mask": np.int8([0] + [1] * (SIZES[agent] + 1))} for agent in agents}

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.rng = getattr(self, "rng", None) or np.random.default_rng()
        self.steps = 0
        self.places = {agent: self.rng.random() for agent in SIZES}
        self.agents = ["scout", "tank"]
        return self.observe(self.agents) | {"common": None}, self.inform(self.agents)

    def step(self, actions):
        assert list(actions) == self.agents
        self.steps += 1
        for agent, action in actions.items():
            assert action != 0
            self.places[agent] += action
        present = self.agents + [7] * (self.steps == 3)
        terminated = {agent: agent == "scout" and self.steps == 5 for agent in present}
        truncated = dict.fromkeys(present, self.steps == self.max_cycles)
        self.agents = [agent for agent in present if not (terminated[agent] or truncated[agent])]
        rewards = {agent: self.places[agent] for agent in present}
        return self.observe(present), rewards, terminated, truncated, self.inform(present)


class Unlisted(Patrol):
    def __init__(self):
        super().__init__()
        del self.possible_agents


def check(make, only=()):
    return scrutineer.check_parallel_env(make, only=only, no_shrink=True, quick=True)


@pytest.mark.parametrize("make", [Patrol, Unlisted])
def test_agents_may_differ_and_come_and_go(make):
    passes(check(make), "env.episodes", "env.actions", "env.spaces", "determinism")


def after_step(step, change, kind=Patrol):
    class Changed(kind):
        def step(self, actions):
            result = super().step(actions)
            if self.steps == step:
                change(self, result)
            return result

    return Changed


class NewSpaces(Patrol):
    def action_space(self, agent):
        return spaces.Discrete(SIZES[agent] + 2)


class StateOutside(Patrol):
    state_space = spaces.Box(0, 1, (1,))

    def state(self):
        return np.float32([self.steps])


def forget_the_last_reward(env, result):
    del result[1]["scout"]


FAULTS = {
    "back": (after_step(10, lambda env, _: env.agents.append("scout")), "env.agents", "is back"),
    "no reward": (after_step(5, forget_the_last_reward), "env.agents", "no `reward`"),
    "unlisted": (after_step(5, forget_the_last_reward, Unlisted), "env.agents", "no `reward`"),
    "no flag": (after_step(4, lambda env, _: env.agents.remove(7)), "env.agents", "7 leaves"),
    "stranger": (
        after_step(2, lambda env, _: env.possible_agents.append("late")),
        "env.agents",
        "`possible_agents` has changed",
    ),
    "spaces": (NewSpaces, "env.api", "a new space at each call"),
    "state": (StateOutside, "env.api", "`state` gives"),
    "turns": (lambda: parallel_to_aec(Patrol()), "construct", "`AECEnv`"),
}


@pytest.mark.parametrize(("make", "name", "words"), FAULTS.values(), ids=FAULTS)
def test_a_fault_fails_its_check(make, name, words):
    fails(check(make, name), name, words)
