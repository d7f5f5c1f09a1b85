from pathlib import Path

import pytest

from earthdog.connection import connect
from earthdog_api.tasks import TASKS
from earthdog_server.service.rehearsal import rehearse
from earthdog_server.service.workers import LocalWorker


class Watched(LocalWorker):
    def __init__(self):
        super().__init__()
        self.methods = []

    def send(self, call, wanted=None):
        self.methods.append(call.method)
        super().send(call, wanted)


@pytest.mark.parametrize("task", TASKS)
def test_every_worker_takes_a_step_and_keeps_nothing(task):
    workers = [Watched(), Watched()]
    rehearse(TASKS[task], workers)
    assert [worker.methods for worker in workers] == 2 * [["open", "reset", "step", "close"]]


def test_a_private_server_has_loaded_its_task_before_any_stream_opens():
    with connect(task=TASKS["Herding-v0"]) as connection:
        status = connection.locate().status()
        assert "pybullet" in Path(f"/proc/{connection.private.process.pid}/maps").read_text()
    assert (status.load.streams, status.load.steps) == (0, 0)
