"""Each file of `cases` has one fault, and a twin without it."""

import importlib.util
from pathlib import Path

import pytest
from support import fails, passes

import scrutineer

CASES = Path(__file__).parent / "cases"
CHECKS = {
    "agents_stay_after_limit": "env.agents",
    "clock_not_reset": "reset.exact",
    "data_runs_out": "env.episodes",
    "final_obs_overwritten": "env.final_observation",
    "float64_observation": "env.spaces",
    "global_slip": "process.state",
    "handlers_pile_up": "memory.leaks",
    "observation_is_a_view": "env.aliasing",
    "one_seed_for_all": "diversity",
    "placement_never_ends": "diversity",
    "render_draws_from_rng": "env.render",
    "seeds_the_globals": "process.state",
    "set_order_route": "determinism.process",
    "terminal_outside_space": "env.bounds",
    "vector_clock_survives_reset": "reset.exact",
    "wrapper_drops_seed": "determinism",
}


def run(name, mended, **options):
    spec = importlib.util.spec_from_file_location(name, CASES / f"{name}.py")
    case = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(case)
    if name == "placement_never_ends" and not mended:
        options["timeout"] = 3
    return getattr(scrutineer, f"check_{case.KIND}")(case.make(mended), **options)


def test_each_case_is_listed():
    assert {path.stem for path in CASES.glob("*.py")} == CHECKS.keys()


@pytest.mark.parametrize(("name", "check"), CHECKS.items())
def test_a_fault_fails_its_check_and_its_twin_passes(name, check):
    result = fails(run(name, False, only=check, no_shrink=True), check)
    assert result.at.file == str(CASES / f"{name}.py")
    passes(run(name, True, only=check), check)


@pytest.mark.slow
@pytest.mark.parametrize("name", CHECKS)
def test_by_default_a_fault_is_red_and_its_twin_is_green(name):
    assert [cause.status for cause in run(name, False).causes] == ["fail"]
    run(name, True).assert_ok()
