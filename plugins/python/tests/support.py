"""A small env whose parts a test replaces, and assertions on reports."""

import inspect

import gymnasium as gym
import numpy as np
from gymnasium import spaces

LIMIT = 12


class Walk(gym.Env):
    """A correct env. A subclass changes one thing."""

    def __init__(self):
        self.observation_space = spaces.Box(-20, 20, (2,), np.float32)
        self.action_space = spaces.Discrete(3)

    def observe(self):
        return self.place.astype(np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-1, 1, 2)
        self.steps = 0
        return self.observe(), {}

    def stride(self, action):
        return int(action) - 1

    def step(self, action):
        self.steps += 1
        self.place[0] += self.stride(action)
        return self.observe(), float(self.place[0]), False, self.steps >= LIMIT, {}


def fails(report, check, words=""):
    """The failure of a check, whose message must have these words."""
    result = report[check]
    assert result.status == "fail", report
    assert words in result.message, report
    return result


def passes(report, *checks):
    report.assert_ok()
    for check in checks:
        assert report[check].status == "pass", report


def assert_blames(result, code):
    """The result must name the line of `code` that ends in `# Blamed`."""
    lines, first = inspect.getsourcelines(code)
    offset = next(index for index, line in enumerate(lines) if line.endswith("# Blamed\n"))
    assert (result.at.file, result.at.line) == (inspect.getsourcefile(code), first + offset), result
