"""The contract of a `gymnasium.Env`."""

import os
import time

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from support import LIMIT, Walk, assert_blames, fails, passes

import scrutineer


def check(make, only, **options):
    return scrutineer.check_env(make, only=only, no_shrink=True, quick=True, **options)


def with_step(change):
    """An env whose `step` gives `change(env, *result)`."""

    class Changed(Walk):
        def step(self, action):
            return change(self, *super().step(action))

    return Changed


def with_reset(reset):
    return type("Changed", (Walk,), {"reset": reset})


def with_attributes(**attributes):
    def make():
        env = Walk()
        vars(env).update(attributes)
        return env

    return make


def reset_that_keeps_its_seed(env, *, seed=None, options=None):
    env.kept = env.kept if seed is None else seed
    return Walk.reset(env, seed=env.kept)


def reset_without_zero(env, *, seed=None, options=None):
    return Walk.reset(env, seed=seed or None)


class ClipsInPlace(Walk):
    def __init__(self):
        super().__init__()
        self.action_space = spaces.Box(-2, 2, (1,))

    def stride(self, action):
        return np.clip(action, -1, 1, out=action)[0]


class KeepsPlaceInClass(Walk):
    place = np.zeros(2)

    def reset(self, *, seed=None, options=None):
        gym.Env.reset(self, seed=seed)
        self.place[:] = self.np_random.uniform(-1, 1, 2)
        self.steps = 0
        return self.observe(), {}


class CountsInDefault(Walk):
    def observe(self, calls=[]):  # noqa: B006
        calls.append(None)
        return np.float32([self.place[0], len(calls) % 7])


class RendersFloats(Walk):
    metadata = {"render_modes": ["rgb_array"]}
    render_mode = "rgb_array"

    def render(self):
        return np.zeros((4, 4, 3))


class ClosesOnce(Walk):
    def close(self):
        del self.action_space


class ClosesOnlyAfterReset(Walk):
    def close(self):
        self.place.fill(0)


INFO = {"constant": 1}
FAULTS = {
    "no env": (lambda: "text", "construct", "is no `gymnasium.Env`"),
    "no space": (with_attributes(action_space=None), "construct", "`action_space` is None"),
    "no seed": (with_reset(lambda env: Walk.reset(env)), "construct", "'seed'"),
    "a list": (
        with_reset(lambda env, **given: list(Walk.reset(env, **given))),
        "construct",
        "`reset` returns",
    ),
    "four values": (with_step(lambda _, *result: result[:4]), "construct", "4 values"),
    "no options": (
        with_reset(lambda env, seed=None: Walk.reset(env, seed=seed)),
        "env.api",
        "'options'",
    ),
    "seed ignored": (with_reset(lambda env, **_: Walk.reset(env)), "env.api", "does not restart"),
    "seed fixed": (with_reset(lambda env, **_: Walk.reset(env, seed=1)), "env.api", "the same"),
    "info": (with_step(lambda _, *result: (*result[:4], [])), "env.api", "not a dict"),
    "flag": (with_step(lambda _, o, r, e, t, i: (o, r, 0, t, i)), "env.api", "not a bool"),
    "reward": (with_step(lambda _, o, r, *rest: (o, o[:1], *rest)), "env.api", "not a number"),
    "render mode": (with_attributes(render_mode="ansi"), "env.api", "`render_modes`"),
    "close": (ClosesOnce, "env.api", "AttributeError"),
    "early close": (ClosesOnlyAfterReset, "env.api", "AttributeError"),
    "first step": (with_step(lambda _, o, r, e, t, i: (o, r, e, True, i)), "env.api", "first step"),
    "shape": (with_step(lambda _, o, *rest: (o[None], *rest)), "env.spaces", "shape (1, 2)"),
    "nan": (with_step(lambda _, o, r, *rest: (o, np.nan, *rest)), "env.bounds", "NaN"),
    "shared info": (with_step(lambda _, *result: (*result[:4], INFO)), "env.aliasing", "shares"),
    "action": (ClipsInPlace, "env.aliasing", "changed the action"),
    "frame": (RendersFloats, "env.render", "uint8"),
    "chance in info": (
        with_step(lambda _, *result: (*result[:4], {"noise": os.urandom(8)})),
        "env.info",
        "`info.noise`",
    ),
    "kept seed": (with_reset(reset_that_keeps_its_seed), "diversity", "repeats the episode"),
    "seed zero": (with_reset(reset_without_zero), "determinism.process", "(seed 0)"),
    "class": (KeepsPlaceInClass, "batch_independence", ""),
    "default argument": (CountsInDefault, "determinism", ""),
}


@pytest.mark.parametrize(("make", "name", "words"), FAULTS.values(), ids=FAULTS)
def test_a_fault_fails_its_check(make, name, words):
    fails(check(make, name), name, words)


class KeepsItsBonus(Walk):
    has_bonus = True

    def step(self, action):
        observation, _, *rest = super().step(action)
        is_paid = self.has_bonus and self.place[0] > LIMIT - 2
        self.has_bonus &= not is_paid
        return observation, float(is_paid), *rest


class KeepsItsLastAction(Walk):
    last = 1

    def stride(self, action):
        if self.np_random.random() > 0.1:
            self.last = action
        return super().stride(self.last)


@pytest.mark.parametrize("make", [KeepsItsBonus, KeepsItsLastAction])
def test_what_only_good_play_or_few_seeds_leave_behind_a_reset_is_found(make):
    fails(scrutineer.check_env(make, only="reset.exact", no_shrink=True), "reset.exact")


def test_a_limit_may_be_given():
    fails(check(Walk, "env.episodes", max_steps=LIMIT - 1), "env.episodes", "limit of 11 steps")


def test_a_correct_env_gets_only_the_checks_that_mean_something():
    report = scrutineer.check_env(lambda: gym.wrappers.TimeLimit(Walk(), LIMIT))
    report.assert_ok()
    assert {result.check for result in report if result.status == "skip"} == {
        "env.agents",
        "env.render",
    }
    assert not [result for result in report if result.check.startswith(("kernel", "hot_path"))]
    assert "narrowed" not in repr(report)


class Even(spaces.Discrete):
    def contains(self, x):
        return super().contains(x) and x % 2 == 0


def every_space():
    leaf = spaces.Box(0, 1, (2,))
    return spaces.Dict(
        half=spaces.Box(-1, 1, (2, 2), np.float16),
        open=spaces.Box(-np.inf, np.inf, ()),
        choice=spaces.Discrete(4, start=-2),
        pair=spaces.Tuple([spaces.MultiDiscrete([[2, 3], [4, 5]]), spaces.MultiBinary([2, 2])]),
        text=spaces.Text(5),
        sequence=spaces.Sequence(leaf),
        stack=spaces.Sequence(leaf, stack=True),
        either=spaces.OneOf([leaf, spaces.Discrete(2)]),
        graph=spaces.Graph(leaf, spaces.Discrete(3)),
    )


class Echo(gym.Env):
    """Shows the action that it was given."""

    def __init__(self):
        self.observation_space = every_space()
        self.action_space = every_space()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(0)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        return action | {"open": np.array(np.inf, np.float32)}, 0, False, False, {}


def test_every_space_is_given_and_read():
    names = ["env.spaces", "env.bounds", "determinism"]
    passes(check(Echo, names, steps=8), *names)


def test_a_space_with_its_own_rule_is_the_judge():
    class Odd(Walk):
        def __init__(self):
            super().__init__()
            self.observation_space = Even(40)

        def observe(self):
            return self.steps

    assert fails(check(Odd, "env.spaces"), "env.spaces", "is 1,").at.step == 0


@pytest.mark.parametrize("place", ["observation", "info", "method"])
def test_a_mask_is_obeyed_wherever_it_is(place):
    class Masked(Walk):
        def __init__(self):
            super().__init__()
            self.action_space = spaces.MultiDiscrete([2, 3])
            if place == "observation":
                self.observation_space = spaces.Dict(action_mask=spaces.MultiBinary(5))
            if place == "method":
                self.action_masks = self.mask

        def mask(self):
            return np.int8([1, 1, *np.roll([1, 1, 0], self.steps)])

        def observe(self):
            return {"action_mask": self.mask()} if place == "observation" else super().observe()

        def step(self, action):
            assert self.mask()[2 + action[1]]
            return self.with_info(super().step(action[1]))

        def reset(self, **given):
            return self.with_info(super().reset(**given))

        def with_info(self, result):
            info = {"action_mask": tuple(np.split(self.mask(), [2]))} if place == "info" else {}
            return (*result[:-1], info)

    passes(check(Masked, "env.actions"), "env.actions")


def test_wrappers_that_keep_state_or_read_the_clock_are_no_fault():
    def make():
        timed = with_step(lambda _, *result: (*result[:4], {"step_time": time.perf_counter()}))
        env = gym.wrappers.RecordEpisodeStatistics(timed())
        return gym.wrappers.NormalizeReward(gym.wrappers.NormalizeObservation(env))

    passes(check(make, ["reset.exact", "env.info"]), "reset.exact", "env.info")


def test_a_nondeterministic_spec_waives_the_comparisons():
    drifts = with_step(lambda _, o, r, *rest: (o, time.time_ns() % 997, *rest))
    spec = gym.envs.registration.EnvSpec("Drift-v0", drifts, nondeterministic=True)
    report = check(lambda: gym.make(spec), ["determinism", "env.spaces"])
    assert report.ok
    assert "nondeterministic" in report["determinism"].message


def test_the_line_that_draws_from_a_global_generator_is_named():
    class Slips(Walk):
        def stride(self, action):
            import random

            stride = int(action) - 1
            slip = random.random() < 0.1  # Blamed
            return 0 if slip else stride

    assert_blames(fails(check(Slips, "process.state"), "process.state", "`random`"), Slips)


class Lock(gym.Env):
    """Opens after 30 right keys in a row, and then leaves its space."""

    observation_space = spaces.MultiDiscrete([30, 1000])
    action_space = spaces.Discrete(1000)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = np.array([0, 7])
        return self.seen.copy(), {}

    def step(self, action):
        is_right = action == self.seen[1] * 31 % 1000
        self.seen = np.array([self.seen[0] + is_right, self.np_random.integers(1000)])
        return self.seen.copy(), 0, bool(not is_right or self.seen[0] == 30), False, {}


def test_a_policy_gets_where_no_search_would():
    passes(check(Lock, "env.bounds"), "env.bounds")
    fails(check(Lock, "env.bounds", policy=lambda seen: seen[1] * 31 % 1000), "env.bounds", "30")
    assert "it chose -1" in check(Lock, "env.bounds", policy=lambda seen: -1)["env.bounds"].message


def test_an_invariant_sees_the_env_and_its_actions_and_its_failure_repeats():
    def stays_near(step):
        assert step.env.steps < 5 or step.action != 2 or step.observation[0] < 4  # Blamed

    invariants = {"stays_near": stays_near, "rewarded": lambda step: step.reward != 99}
    report = scrutineer.check_env(Walk, only=list(invariants), invariants=invariants)
    assert report["rewarded"].status == "pass"
    result = fails(report, "stays_near", "Actions: 2 for 5 steps")
    assert_blames(result, stays_near)
    assert "replay=" in result.repeat
    again = eval(result.repeat, globals() | {"invariants": invariants})
    assert fails(again, "stays_near").at == result.at
