"""What a model learns from."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from mdts_workflows.arrays import Floats, Pattern


class Trials(Protocol):
    """Arrays by trial number. `version` grows with every change."""

    version: int

    @property
    def patterns(self) -> Pattern: ...

    @property
    def states(self) -> NDArray[np.str_]: ...

    def values_of(self, output: str) -> Floats: ...

    def errors_of(self, output: str) -> Floats: ...
