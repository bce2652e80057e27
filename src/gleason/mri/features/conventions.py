"""Every point on which PyRadiomics and IBSI (Zwanenburg et al. 2020) disagree. One set of numbers cannot be both."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Convention:
    # Bins of a fixed width start at the lower resegmentation limit, else at the region's minimum; not at a multiple
    # of the width.
    bins_start_at_limit: bool
    # The resampling grid shares the image's centre, not the mask's corner, and the mask is interpolated linearly and
    # kept at 0.5 and above, not taken from the nearest voxel.
    centred_grid: bool
    # An image of whole numbers is rounded after interpolation, not cut towards zero.
    rounds: bool
    # Shape sees the whole outline, not only what lies within the box of the resegmented one.
    whole_outline: bool
    # Voxels without a neighbour are left out of the grey tone difference matrix.
    drops_lone_voxels: bool
    # What is taken from the fourth standardised moment.
    kurtosis_offset: float
    # Axis lengths come from a covariance divided by N minus this.
    lost_degrees_of_freedom: int


CONVENTIONS = {
    "pyradiomics": Convention(False, False, False, False, False, kurtosis_offset=0.0, lost_degrees_of_freedom=0),
    "ibsi": Convention(True, True, True, True, True, kurtosis_offset=3.0, lost_degrees_of_freedom=1),
}
