"""Train robots that dig and herd."""

import importlib
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from earthdog.envs.registration import register_environments

if TYPE_CHECKING:
    from earthdog.commands.estimate import predict_soil as predict_soil
    from earthdog.commands.estimate import train_estimator as train_estimator
    from earthdog.commands.evaluate import collect as collect
    from earthdog.commands.evaluate import evaluate as evaluate
    from earthdog.commands.guidance import action_to_arc as action_to_arc
    from earthdog.commands.guidance import arc_to_action as arc_to_action
    from earthdog.commands.guidance import observe as observe
    from earthdog.commands.load_policy import load_policy as load_policy
    from earthdog.commands.plan import plan as plan
    from earthdog.commands.train import train as train
    from earthdog.commands.view import view as view
    from earthdog.digging.guidance.arcs import Arc as Arc
    from earthdog.digging.guidance.arm import Trajectory as Trajectory
    from earthdog.digging.guidance.arm import arc_to_trajectory as arc_to_trajectory
    from earthdog.digging.guidance.arm import export_urdf as export_urdf
    from earthdog.digging.guidance.pose import Pose as Pose
    from earthdog.digging.learning.estimators import Estimator as Estimator
    from earthdog.digging.learning.methods import METHODS as METHODS
    from earthdog.digging.learning.methods import Method as Method
    from earthdog.earthworks.calibration.comparison import compare_recording as compare_recording
    from earthdog.earthworks.real.guidance import action_to_move as action_to_move
    from earthdog.earthworks.real.importing import import_log as import_log
    from earthdog.earthworks.real.recorder import Recorder as Recorder
    from earthdog.earthworks.real.worksite import Worksite as Worksite
    from earthdog.excavation.analysis.figures import draw_ground as draw_ground
    from earthdog.features import Features as Features
    from earthdog.options.domains import describe as describe
    from earthdog.policy import Policy as Policy
    from earthdog.replay import with_states as with_states
    from earthdog.reports.writer import report as report
    from earthdog.studies.runner import study as study
    from earthdog.survey.formats.reading import read_surface as read_surface
    from earthdog.survey.volumes import volume as volume
    from earthdog.training.learner import Learner as Learner
    from earthdog.training.learner import Setup as Setup
    from earthdog.training.learner import Transitions as Transitions
    from earthdog.training.samplers import Progress as Progress
    from earthdog.training.samplers import Sampler as Sampler
    from earthdog_api.errors import UserError as UserError
    from earthdog_storage.reader import open_log as open_log

# Each name above is loaded at its first use, so that importing earthdog costs no torch or gRPC.
_LISTED = re.findall(r"from (\S+) import \(?\s*(\w+) as", Path(__file__).read_text("utf-8"))
_HOMES = {name: home for home, name in _LISTED}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'earthdog' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__


register_environments()
