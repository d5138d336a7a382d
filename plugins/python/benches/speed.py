"""Times the Python package against bare steps. Run it where a release build is installed."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

import scrutineer

RUNS = 5
SLOW_STEP = 200e-6


class Slow(gymnasium.Env[Any, Any]):
    """A walk whose steps each take `SLOW_STEP` of the processor's time."""

    def __init__(self) -> None:
        self.observation_space = gymnasium.spaces.Box(-30, 30, (8,))
        self.action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-1, 1, 8).astype(np.float32)
        return self.place.copy(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        end = time.thread_time() + SLOW_STEP
        self.place[self.np_random.integers(8)] += action - 1
        while time.thread_time() < end:
            pass
        return self.place.copy(), float(self.place[0]), False, False, {}


def cart_pole() -> Any:
    return gymnasium.make("CartPole-v1")


def slow() -> Any:
    return gymnasium.wrappers.TimeLimit(Slow(), 25)


def level(seed: int, side: int = 16) -> Any:
    return np.random.default_rng(seed).random((side, side))


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def bare_step(make: Callable[[], Any], steps: int) -> float:
    """The time of a step with an action that was drawn before, and of the resets between."""
    env = make()
    actions = [env.action_space.sample() for _ in range(steps)]

    def play() -> None:
        env.reset(seed=0)
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()

    return seconds_of(play) / steps


def compare(name: str, make: Callable[[], Any], bare_steps: int) -> None:
    """Takes the bare steps and the checks in turn, since the speed of a machine drifts."""
    rows = []
    for _ in range(RUNS):
        bare = bare_step(make, bare_steps)
        whole = seconds_of(lambda: scrutineer.check_env(make).assert_ok())
        # This check alone is the drive and the search, which read and judge every step.
        played = scrutineer.check_env(make, only="env.spaces")["env.spaces"]
        step = played.seconds / played.details["steps"]
        rows.append((bare * 1e6, step * 1e6, step / bare, whole, whole / bare))
    bare, step, ratio, whole, steps = map(statistics.median, zip(*rows, strict=True))
    print(f"{name}: a bare step {bare:.1f} us; under the kit {step:.1f} us, or {ratio:.2f} times")
    print(f"{name}: the whole check {whole:.1f} s, or {steps:,.0f} bare steps")


def main() -> None:
    compare("CartPole", cart_pole, 50_000)
    compare("200 us a step", slow, 2_000)
    command = [sys.executable, "-m", "scrutineer", "check", "gym:CartPole-v1"]
    others: dict[str, Callable[[], object]] = {
        "CartPole by the command": lambda: subprocess.run(command, check=True, capture_output=True),
        "CartPole as a native vector": lambda: scrutineer.check_vector_env(
            lambda count: gymnasium.make_vec("CartPole-v1", count)
        ),
        "a generator of 16x16": lambda: scrutineer.check_generator(level),
        "a generator of 128x128": lambda: scrutineer.check_generator(lambda seed: level(seed, 128)),
        "a soak of 100,000 seeds of 16x16": lambda: scrutineer.soak(level, 100_000),
    }
    for name, work in others.items():
        print(f"{name}: {statistics.median(seconds_of(work) for _ in range(3)):.1f} s")


if __name__ == "__main__":
    main()
