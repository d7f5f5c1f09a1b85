import cmath

import pytest

from earthdog_api.episodes import Spec
from earthdog_api.tasks import find_task
from earthdog_server.herding.episode import Episode


@pytest.fixture
def staged():
    """Makes an episode with the robots placed: each is (position, heading in radians)."""

    def stage(dog, sheep, **domain):
        calm = {"wander_speed_m_s": 0, "wheel_slip": 0, "camera_noise": 0}
        episode = Episode(Spec(0, find_task("herding").named_domains["default"] | calm | domain))
        for robot, (position, heading) in ((episode.dog, dog), (episode.sheep, sheep)):
            robot.position, robot.facing = position, cmath.rect(1, heading)
        episode.dog.look(episode.sheep.position)
        return episode

    return stage
