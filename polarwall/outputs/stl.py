"""Every surface that polarwall writes, as binary STL."""

import numpy as np

from polarwall.core.geometry import Array, unit

HEADER = b"polarwall, for research use only. Millimetres. SPACE=LPS".ljust(80)  # 3D Slicer reads the last word.
TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def stl_bytes(triangles: Array) -> bytes:
    """`triangles` is [triangle, corner, 3] in LPS mm, turning anticlockwise as seen from outside."""
    records = np.zeros(len(triangles), TRIANGLE)
    records["corners"] = triangles
    records["normal"] = unit(np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) + 1e-18)
    return HEADER + len(records).to_bytes(4, "little") + records.tobytes()
