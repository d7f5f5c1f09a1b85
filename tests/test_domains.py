import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import earthdog
from earthdog.domains import resolve_domain
from earthdog.evaluation import resolve_domains
from earthdog_api.tasks import find_task

TASK, SOIL = find_task("excavation"), earthdog.describe("excavation")


@given(st.integers(0, 2**32))
def test_z_converts_both_ways(seed):
    domain = resolve_domain(TASK).sample(np.random.default_rng(seed))
    z = SOIL.to_z(domain)
    assert set(z[4:8]) <= {-1, 0, 1}
    assert SOIL.from_z(z) == pytest.approx(domain, abs=1e-4)


def test_the_hardest_test_soil_is_the_papers_corner():
    z = SOIL.to_z(resolve_domain(TASK, "Hard_Crumbly").sample(np.random.default_rng(0)))
    assert z.tolist() == pytest.approx([-1, 0, 1, 0, 0, 0, 0, 0, 0])


@pytest.mark.parametrize(
    "text",
    [
        "cohesion_kpa = [40, 60]\nswell = [1.2, 1.3]\n",
        "\ufeff# Site 4\r\n\r\nCohesion_kPa = [60.0, 40]\r\nSWELL = 1.25",
    ],
)
def test_a_file_gives_values_or_ranges_however_it_was_saved(tmp_path, text):
    (tmp_path / "clay.toml").write_bytes(text.encode())
    clay, rng = resolve_domain(TASK, tmp_path / "clay.toml"), np.random.default_rng(0)
    drawn = [clay.sample(rng) for _ in range(100)]
    cohesions = [domain["cohesion_kpa"] for domain in drawn]
    assert clay.name == "clay"
    assert 40 <= min(cohesions) < 43 < 57 < max(cohesions) <= 60
    assert {domain["swell"] for domain in drawn} == {1.25}
    assert len({domain["penetration_kpa"] for domain in drawn}) == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# empty", "sets no parameter"),
        ("cohesion = 50", "did you mean 'cohesion_kpa'"),
        ("cohesion_kpa = 500", "cohesion_kpa is 500: it must be from 5 to 105 kPa"),
        ("cohesion_kpa = nan", "cohesion_kpa is nan"),
        ("cohesion_kpa = [50, nan]", "cohesion_kpa is nan"),
        ("cohesion_kpa = '50'", "give a number or a range"),
        ("cohesion_kpa = 50,5", "not valid TOML"),
        ("swell = 1.3", "one of 1.12, 1.25, 1.44"),
    ],
)
def test_a_mistake_in_a_file_is_named(tmp_path, text, cause):
    (tmp_path / "clay.toml").write_text(text)
    with pytest.raises(earthdog.UserError, match=f"clay.toml.*{cause}"):
        resolve_domain(TASK, tmp_path / "clay.toml")


def test_a_missing_file_and_a_huge_one_are_refused(tmp_path):
    with pytest.raises(earthdog.UserError, match="cannot read"):
        resolve_domain(TASK, tmp_path / "clay.toml")
    (tmp_path / "clay.toml").write_text("".join(f"k{n} = 1\n" for n in range(100_000)))
    with pytest.raises(earthdog.UserError, match="1 MB"):
        resolve_domain(TASK, tmp_path / "clay.toml")


def test_several_mappings_may_hold_numpy_and_are_told_apart():
    soils = [{"cohesion_kpa": np.float32(50)}, {"cohesion_kpa": np.array([20, 30])}]
    found = {d.name: d.ranges["cohesion_kpa"] for d in resolve_domains(TASK, soils)}
    assert found == {"custom": (50, 50), "custom-2": (20, 30)}
    for wrong in ([], ["random", "Random"]):
        with pytest.raises(earthdog.UserError):
            resolve_domains(TASK, wrong)
