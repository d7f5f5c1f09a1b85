"""The critic, the sampler and the estimators, each on a small problem with a known answer."""

import copy

import numpy as np
import pytest
import torch

from earthdog.digging.learning.adam import Adam
from earthdog.digging.learning.buffer import Digs
from earthdog.digging.learning.estimators import ESTIMATORS, assumed_soil, sensitivity_weights
from earthdog.digging.learning.q_learning import Blueprint
from earthdog.digging.learning.search import Effort, search
from earthdog.digging.learning.snapshots import build_learner
from earthdog.excavation import evidence
from earthdog.excavation.views import SKETCH_SHAPE, VIEWS
from earthdog.options.domains import resolve_domain
from earthdog.training.networks import one_thread, seeded
from earthdog.training.samplers import AdversarialSampler, Progress
from earthdog_api.tasks import find_task


@pytest.fixture(autouse=True)
def _repeatable():
    with one_thread(), seeded(0):
        yield


def descend(module, loss, updates, after=lambda: None):
    optimiser = Adam(module.parameters(), "learner", "")
    for _ in range(updates):
        optimiser.descend(loss(), 3e-3)
        after()


def soils(z0):
    return torch.nn.functional.pad(z0[:, None], (0, 8))


@pytest.mark.parametrize(
    "blueprint", [Blueprint(gamma=0.5), Blueprint(gamma=0.5, split=True), Blueprint("sac", 0.5)]
)
def test_the_critic_finds_the_best_depth_for_each_soil_and_its_value(blueprint):
    """A dig pays 1 - (depth - z0 / 2)^2 and half of all digs end the episode, so V is 4/3."""
    learner, rng, sketches = (
        build_learner(VIEWS, blueprint),
        np.random.default_rng(0),
        torch.ones(64, *SKETCH_SHAPE),
    )

    def loss():
        actions, z0 = 2 * torch.rand(64, 3) - 1, 2 * torch.rand(64) - 1
        rewards, ended = 1 - (actions[:, 2] - z0 / 2) ** 2, (torch.rand(64) < 0.5).float()
        return learner.loss(Digs(sketches, actions, rewards, sketches, ended, soils(z0)), rng)

    descend(learner, loss, 500, learner.update_target)
    actions, values = learner.act(
        sketches[:2], soils(torch.tensor([-0.8, 0.8])), Effort(64, 3), rng
    )
    assert actions[:, 2].tolist() == pytest.approx([-0.4, 0.4], abs=0.2)
    assert values.tolist() == pytest.approx([4 / 3] * 2, abs=0.2)


def test_the_search_returns_its_best_sample_whatever_the_batch():
    goals, sketches = (
        torch.tensor([[0.5, -0.3, 0.2], [-0.6, 0.4, -0.5]]),
        torch.ones(2, *SKETCH_SHAPE),
    )

    def best(rows):
        def score(actions):
            return -(actions - goals[rows, None]).norm(dim=2)

        return search(VIEWS, score, sketches[rows], Effort(64, 3), np.random.default_rng(0), 4)

    actions, scores = best([0, 1])
    assert torch.allclose(scores, -(actions - goals).norm(dim=1))
    assert scores.min() > -0.2
    assert torch.equal(best([1])[0][0], actions[1])


@pytest.mark.parametrize(
    ("digs", "mean_kpa"), [(100, 55), (900, 0.3 * 55 + 0.7 * (5 + 100 * 10 / 11))]
)
def test_the_sampler_picks_the_least_valued_of_ten_soils_after_its_warm_up(digs, mean_kpa):
    def values(domains):
        return -np.array([domain["cohesion_kpa"] for domain in domains])

    domains, rng = resolve_domain(find_task("excavation")), np.random.default_rng(0)
    progress = Progress(digs, 1000, domains, rng, [], values)
    drawn = [AdversarialSampler().sample(progress)["cohesion_kpa"] for _ in range(1000)]
    assert np.mean(drawn) == pytest.approx(mean_kpa, abs=3)


@pytest.mark.parametrize(
    ("name", "error"), [("transition", 0.38), ("gaussian", 0.12), ("episode", 0.12)]
)
def test_estimators_come_near_the_least_possible_error(name, error):
    """Each dig shows z0 under noise of 0.5: one leaves an error of 0.37, and sixteen of 0.12."""
    estimator = ESTIMATORS[name](evidence.FEATURES, 9)

    def problem(count):
        z0, digs = 2 * torch.rand(count) - 1, torch.zeros(count, 16, evidence.FEATURES)
        digs[..., 0], digs[..., 1] = 1, z0[:, None] + 0.5 * torch.randn(count, 16)
        return digs[:, -estimator.memory :], soils(z0)

    descend(estimator, lambda: estimator.loss(*problem(64)).mean(), 400)
    digs, z = problem(2000)
    assert (estimator.estimate(digs) - z)[:, 0].square().mean().sqrt().item() == pytest.approx(
        error, abs=0.04
    )


def test_caution_assumes_harder_soil_and_leaves_the_estimate_alone():
    estimator, digs = (
        ESTIMATORS["episode"](evidence.FEATURES, 9),
        torch.rand(5, 8, evidence.FEATURES),
    )
    low, mean, _ = estimator.interval(digs)
    estimate, assumed = assumed_soil(estimator, digs, 0.5, VIEWS.usual_z)
    assert torch.equal(estimate, mean)
    assert torch.equal(assumed[:, 1:], mean[:, 1:])
    assert torch.allclose(assumed[:, 0], (low + mean)[:, 0] / 2)
    assert torch.equal(
        *assumed_soil(ESTIMATORS["transition"](evidence.FEATURES, 9), digs, 0.5, VIEWS.usual_z)
    )


def test_sensitivity_is_the_gradient_of_q_in_z():
    critic = build_learner(VIEWS, Blueprint()).critic.double()
    sketches, actions, z = (
        torch.rand(1, *SKETCH_SHAPE).double(),
        torch.rand(1, 3).double(),
        torch.rand(1, 9).double(),
    )

    def q(soil):
        return critic(critic.encode(sketches, soil), actions[:, None]).mean().item()

    slopes = [(q(z + step) - q(z - step)) / 2e-6 for step in 1e-6 * torch.eye(9).double()]
    assert critic.sensitivity(sketches, actions, z).item() == pytest.approx(
        np.linalg.norm(slopes), rel=1e-4
    )


def test_sensitivity_weights_are_relative_to_the_mean_and_clipped():
    weights = sensitivity_weights(torch.tensor([0.0, 0, 0, 1, 1, 4]))
    assert weights.tolist() == [0.5, 0.5, 0.5, 1, 1, 3]
    assert sensitivity_weights(torch.zeros(2)).tolist() == [0.5, 0.5]


@pytest.mark.parametrize(("kind", "decay"), [(torch.optim.Adam, 0), (torch.optim.AdamW, 0.05)])
def test_adam_takes_the_steps_that_torchs_own_does(kind, decay):
    ours = torch.nn.ModuleList([torch.nn.Linear(3, 2), unused := torch.nn.Linear(1, 1)])
    theirs, untouched = copy.deepcopy(ours), unused.weight.item()
    adam = Adam(ours.parameters(), "learner", "", decay)
    optimiser = kind(theirs.parameters(), 0.1, weight_decay=decay, fused=True)
    for rows in torch.rand(5, 4, 3):
        adam.descend(ours[0](rows).square().sum(), 0.1)
        optimiser.zero_grad()
        theirs[0](rows).square().sum().backward()
        optimiser.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)
    assert unused.weight.item() == untouched
