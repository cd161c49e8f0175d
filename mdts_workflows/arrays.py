"""Names for the array types that the package passes around."""

import numpy as np
from numpy.typing import NDArray

Pattern = NDArray[np.int8]
Ints = NDArray[np.integer]
Integers = NDArray[np.int64]  # where compiled code needs the exact type
Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]
Mask = NDArray[np.bool_]

UNASSIGNED = -1
