"""Names for the array types that the package passes around."""

import numpy as np
from numpy.typing import NDArray

Pattern = NDArray[np.int8]
Ints = NDArray[np.integer]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

UNASSIGNED = -1
