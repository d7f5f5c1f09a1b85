import pytest

import earthdog

MINE = """
import dataclasses
import earthdog

class Hardest:
    def sample(self, progress):
        hardness = earthdog.describe("excavation").parameters[0]
        return {**progress.uniform(), hardness.name: hardness.from_z(-1)}

method = dataclasses.replace(earthdog.METHODS["adversarial-iw"], sampler=Hardest())
"""


@pytest.fixture(scope="session")
def digging(server, tmp_path_factory):
    """A finished study of a user's method, and of ours in one soil. Tests leave it as it is."""
    folder = tmp_path_factory.mktemp("digging")
    (folder / "mine.py").write_text(MINE)
    methods = ["mine:method", "qt-opt@soft-solid"]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        earthdog.study(
            "excavation", "study", methods=methods, seeds=[3], steps=320, episodes=1, server=server
        )
    return folder / "study"


@pytest.fixture(scope="session")
def herding(server, tmp_path_factory):
    """A finished study of one schedule. Tests leave it as it is."""
    out = tmp_path_factory.mktemp("herding") / "study"
    small = {"trials": 2, "sim_hours": 0.2, "episodes": 1}
    earthdog.study("herding", out, methods=["adaptive"], server=server, **small)
    return out
