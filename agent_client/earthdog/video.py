"""Filming a logged episode, with frames drawn by the server."""

import contextlib
import dataclasses
import math
import subprocess
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any, Self, TypedDict

import imageio_ffmpeg
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from earthdog.connection import connect
from earthdog.options.config import Config, resolve_config
from earthdog.options.domains import DomainLike, resolve_domain
from earthdog.output.progress import progress_bar
from earthdog.playing.environments import Environments
from earthdog.policy import ONLY_SLOT
from earthdog.replay import play, spec_in
from earthdog_api.episodes import Spec
from earthdog_api.errors import UserError
from earthdog_api.service import LIMITS
from earthdog_storage.episodes import Episode
from earthdog_storage.outputs import check_free, writing
from earthdog_storage.reader import open_log
from earthdog_storage.run import PathLike

# ffmpeg holds the frames that it takes a GIF's palette from, so those are only the first 100.
_PALETTE = (
    "split[a][b];[a]trim=end_frame=100,palettegen[colours];[b][colours]paletteuse=dither=none"
)
_ENCODINGS = {".mp4": ["-c:v", "libx264", "-pix_fmt", "yuv420p"], ".gif": ["-vf", _PALETTE]}
TIME_LAPSE_FRAMES = 240
"""About the most that a plan's video has, unless its user says which steps to film."""
Pixels = Annotated[int, Field(ge=16, le=LIMITS.frame_side, multiple_of=2)]


class Film(Config):
    width: Pixels = 480
    """The video's width in pixels."""
    height: Pixels = 320
    """The video's height in pixels."""
    frames: Annotated[int, Field(ge=1, le=LIMITS.frames)] = 6
    """Frames for each step."""
    fps: Annotated[int, Field(ge=1, le=60)] = 15
    """Frames a second."""
    steps: Annotated[int, Field(ge=1)] | None = None
    """Film only this many steps."""
    every: Annotated[int, Field(ge=1)] = 1
    """Film one step in so many, and the last. By default a plan is a time-lapse."""

    def time_lapse(self, steps: int) -> Self:
        """With fewer frames for each step, and then with fewer steps, where its user left those."""
        if "every" in self.model_fields_set or not steps:
            return self
        fitting = min(max(TIME_LAPSE_FRAMES // steps, 1), self.frames)
        frames = self.frames if "frames" in self.model_fields_set else fitting
        every = math.ceil(steps * frames / TIME_LAPSE_FRAMES)
        return self.model_copy(update={"frames": frames, "every": every})


class Video(TypedDict):
    video: str
    episode: int
    frames: int


def film(
    run: PathLike,
    video: PathLike,
    episode: int = 0,
    domain: DomainLike | None = None,
    server: str | None = None,
    **options: Any,
) -> Video:
    """Writes an MP4 or GIF of an episode, re-simulated. `options` are such as `width=`."""
    path, config, log = Path(video), resolve_config(Film, options), open_log(run)
    if path.suffix.lower() not in _ENCODINGS:
        raise UserError(f"cannot write a video as {path}: end its name in .mp4 or .gif")
    check_free(path, "our output")
    logged = log.episode(episode)
    spec = spec_in(logged, None if domain is None else resolve_domain(log.task, domain))
    shown = dataclasses.replace(logged, steps=min(logged.steps, config.steps or logged.steps))
    if logged.purpose == "plan":
        config = config.time_lapse(shown.steps)
    with connect(server) as connection:
        frames = _draw(Environments(connection.open(log.task, 1)), shown, spec, config)
        count = _encode(frames, path, config)
    return {"video": str(path), "episode": logged.number, "frames": count}


def _draw(
    environments: Environments, episode: Episode, spec: Spec, config: Film
) -> Iterator[NDArray[np.uint8]]:
    environments.reset(ONLY_SLOT, [spec])
    yield environments.stream.render(0, 1, config.width, config.height)
    with progress_bar("filming", episode.steps) as update:
        for done, _ in enumerate(play(environments, ONLY_SLOT, [episode]), 1):
            if (
                (done - 1) % config.every == 0
                or not environments.running[0]
                or done == episode.steps
            ):
                yield environments.stream.render(0, config.frames, config.width, config.height)
            update(done, "")


def _encode(steps: Iterable[NDArray[np.uint8]], path: Path, config: Film) -> int:
    """Pipes each step's frames to ffmpeg while the next are drawn. Returns how many there were."""
    count = 0
    with writing(path, "our output") as partial:
        partial.touch()  # So that a folder that cannot be written is named now, and plainly.
        command = [imageio_ffmpeg.get_ffmpeg_exe(), "-loglevel", "quiet", "-y"]
        command += ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{config.width}x{config.height}"]
        command += ["-r", str(config.fps), "-i", "-", *_ENCODINGS[path.suffix.lower()]]
        with (
            contextlib.suppress(BrokenPipeError),
            subprocess.Popen([*command, partial.absolute()], stdin=subprocess.PIPE) as encoder,
            ThreadPoolExecutor(1) as piping,
        ):
            assert encoder.stdin
            piped = piping.submit(encoder.stdin.write, b"")
            for frames in steps:
                piped.result()
                piped = piping.submit(encoder.stdin.write, frames.data)
                count += len(frames)
            piped.result()
        if encoder.wait():
            raise UserError(f"ffmpeg could not write {path}: is there room on its disk?")
    return count
