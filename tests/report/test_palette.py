import numpy as np
import pytest
from matplotlib.colors import to_rgb
from scipy.spatial.distance import pdist

from umsd.evaluation.presentation.palette import BLANK, GROUP_COLOURS

# Full dichromacy on linear RGB, after Machado, Oliveira and Fernandes (2009).
VISION = {
    "normal": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
RGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


@pytest.mark.parametrize("vision", VISION)
def test_twelve_groups_and_blank_areas_are_told_apart(vision):
    srgb = np.array([to_rgb(fill) for fill in (*GROUP_COLOURS, BLANK)])
    linear = np.where(srgb > 0.04045, ((srgb + 0.055) / 1.055) ** 2.4, srgb / 12.92)
    x, y, z = np.cbrt(np.clip(linear @ np.transpose(VISION[vision]), 0, 1) @ RGB_TO_XYZ.T / RGB_TO_XYZ.sum(axis=1)).T
    assert len(GROUP_COLOURS) == 12
    assert pdist(np.column_stack([116 * y, 500 * (x - y), 200 * (y - z)])).min() > 15  # CIE 1976 colour difference
