import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from earthdog_api.excavation.sector import SECTOR
from earthdog_api.machines import DEFAULT_MACHINE
from earthdog_server.bullet import bullet, client
from earthdog_server.excavation.cutting import TABLE
from earthdog_server.machine.arm import TEETH, Arm, measure_arm
from earthdog_server.machine.urdf import build_urdf

URDF = build_urdf(DEFAULT_MACHINE)


def edited(joint, element, attribute, value):
    robot = ElementTree.fromstring(URDF)
    robot.find(f"joint[@name='{joint}']/{element}").set(attribute, value)
    return ElementTree.tostring(robot, encoding="unicode")


def volumes(site, urdf):
    """A near and a far dig of level ground, by the machine of this URDF."""
    level = site("soft-solid", cohesion_kpa=50)
    level.ground.excess_mm[SECTOR] = 600
    level.simulator.sectors.forces_kn[0] = measure_arm(urdf, 1, TABLE).pull_kn
    return level.probe([(0, -0.5, 0.2), (0, 0.7, 0.2)]).rewards


def test_pybullet_puts_the_teeth_where_the_pose_says():
    world = client("test")
    bullet.resetSimulation(physicsClientId=world)
    arm = Arm(URDF, world)
    for radius, height in [(3.3, 0), (5, 2), (7, -0.5), (4, -3)]:
        arm.move(0, arm.pose(radius, height))
        assert arm.position(TEETH) == pytest.approx((radius, 0, height), abs=1e-5)
    assert arm.pose(8.5, 0) is None


def test_the_weakest_pull_in_the_sector_is_the_spec_sheets_stick_force():
    forces = measure_arm(URDF, 1, TABLE).pull_kn[5:25, 35:46]
    assert forces.min() == pytest.approx(DEFAULT_MACHINE.stick_force_kn, rel=0.03)


@pytest.mark.parametrize("joint", ["boom", "stick", "bucket"])
def test_a_weaker_joint_digs_less(site, joint):
    assert (
        volumes(site, edited(joint, "limit", "effort", "30000")) < 0.8 * volumes(site, URDF)
    ).all()


def test_a_shorter_boom_cannot_reach_the_far_dig(site):
    near, far = volumes(site, edited("stick", "origin", "xyz", "2 0 0"))
    assert far < 0.02 < 0.3 < min(near, volumes(site, URDF)[1])


def test_frames_show_the_dig_in_motion(site):
    one = site()
    one.dig((0.5, 0, 0.5))
    frames = one.simulator.render(0, 3, 96, 64)
    assert frames.shape == (3, 64, 96, 3)
    assert all(np.any(frames[n] != frames[n + 1]) for n in range(2))
    # Nothing of the earlier frames is left in the last.
    np.testing.assert_array_equal(frames[2:], one.simulator.render(0, 1, 96, 64))


def test_filming_keeps_no_memory(site):
    one = site()
    one.dig((0.5, 0, 0.5))
    one.simulator.render(0, 2, 32, 32)
    before = sys.getallocatedblocks()
    one.simulator.render(0, 4, 32, 32)
    # A frame's mesh is over 30,000 Python objects.
    assert sys.getallocatedblocks() - before < 5000
