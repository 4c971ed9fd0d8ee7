"""The whole-pixel boxes by which PLE's games collide."""

from rlrun.compiler.jit import kernel

Box = tuple[int, int, int, int]  # left, top, width, height


@kernel
def centred(x: float, y: float, width: int, height: int) -> Box:
    return int(x) - width // 2, int(y) - height // 2, width, height


@kernel
def overlap(a: Box, b: Box) -> bool:
    """Whether two boxes share a pixel. An empty box overlaps nothing."""
    across = max(a[0], b[0]) < min(a[0] + a[2], b[0] + b[2])
    return across and max(a[1], b[1]) < min(a[1] + a[3], b[1] + b[3])
