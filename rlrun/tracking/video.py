"""Writes frames to an .mp4 or a .gif as they come."""

import itertools
import math
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

from rlrun.compiler.jit import Array
from rlrun.runs.folder import replacing

SMALLEST_SIDE = 400  # a screen whose longer side is shorter is scaled up
# "ultrafast" takes a third of the work of "veryfast" and is as sharp, for files of 1.5 times the size.
# More threads only add work.
H264 = {"preset": "ultrafast", "threads": "1", "x264-params": "cabac=1:deblock=1:me=hex"}


def enlarged(frame: Array) -> Array:
    """Scales a small frame up by an even factor.

    H.264 keeps one colour for each two by two pixels, so an even factor keeps edges crisp.
    """
    if (side := max(frame.shape[:2])) >= SMALLEST_SIDE:
        return frame
    scale = 2 * math.ceil(SMALLEST_SIDE / (2 * side))
    return frame.repeat(scale, axis=1).repeat(scale, axis=0)  # rows last, since they are copied whole


def _for_mp4(frame: Array) -> av.VideoFrame:
    height, width = frame.shape[:2]
    if height % 2 or width % 2:  # H.264 needs even sides
        frame = np.pad(frame, [(0, height % 2), (0, width % 2), (0, 0)], mode="edge")
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), format="rgb24")


def _for_gif(frame: Array) -> av.VideoFrame:
    image = Image.fromarray(frame)
    # The median cut keeps every colour where they all fit. The octree merges close ones, but is faster.
    method = Image.Quantize.MEDIANCUT if image.getcolors(255) else Image.Quantize.FASTOCTREE
    image = image.quantize(255, method)
    colours = np.reshape(image.getpalette() or [], (-1, 3))
    palette = np.full((256, 4), 255, np.uint8)  # alpha, red, green, blue
    palette[: len(colours), 1:] = colours
    return av.VideoFrame.from_ndarray((np.array(image), palette), format="pal8")  # type: ignore[arg-type]


def write_video(path: Path, frames: Iterator[Array], fps: float) -> int:
    """Writes a video, and returns its number of frames. With no frames, no file is made."""
    gif = path.suffix.lower() == ".gif"
    images = map(_for_gif if gif else _for_mp4, map(enlarged, frames))
    if (first := next(images, None)) is None:
        return 0
    rate = Fraction(min(fps, 50) if gif else fps).limit_denominator(1000)  # browsers slow down faster gifs
    with (
        replacing(path) as partial,
        partial.open("wb") as file,
        av.open(file, "w", "gif" if gif else "mp4") as video,
    ):
        stream = video.add_stream("gif" if gif else "libx264", rate, {} if gif else H264)
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = first.width, first.height, "pal8" if gif else "yuv420p"
        for count, image in enumerate(itertools.chain([first], images), 1):  # noqa: B007
            video.mux(stream.encode(image))
        video.mux(stream.encode())
    return count
