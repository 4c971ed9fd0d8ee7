"""An outside environment's frames, for video."""

import ctypes.util
import os
import sys
from typing import Any

import gymnasium
import numpy as np

from rlrun.compiler.jit import Array
from rlrun.errors import UserError


def frame_of(env: gymnasium.Env[Any, Any]) -> Array | None:
    """Renders an environment as (height, width, 3) bytes. Returns None if it cannot be drawn."""
    if env.render_mode != "rgb_array":
        return None
    _choose_opengl(env)
    return None if (frame := env.render()) is None else _as_rgb(np.asarray(frame))


def _as_rgb(frame: Array) -> Array:
    """Converts a frame to RGB bytes. It may be grey or RGBA, and may hold floats up to 1."""
    frame = frame * 255 if frame.dtype.kind in "fb" and frame.max() <= 1 else frame
    frame = np.atleast_3d(frame).astype(np.uint8, copy=False)
    return np.ascontiguousarray(frame[..., :3] if frame.shape[2] >= 3 else frame[..., :1].repeat(3, axis=2))


def _choose_opengl(env: gymnasium.Env[Any, Any]) -> None:
    """Picks a headless OpenGL backend for MuJoCo where there is no display, since its window would fail."""
    has_display = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if has_display or "MUJOCO_GL" in os.environ or not hasattr(env.unwrapped, "mujoco_renderer"):
        return
    found = [name for name in ("OSMesa", "EGL") if ctypes.util.find_library(name)]
    if not found:
        raise UserError(
            "MuJoCo needs OSMesa or EGL to draw with no display. On Debian: apt install libosmesa6"
        )
    os.environ["MUJOCO_GL"] = found[0].lower()
