"""Whether a run of molecular dynamics had settled before it was measured."""

import math
import re

from mdts_workflows.calculators.core.failure import Failure

BY_CHANCE = 1e-3  # how often the noise of a steady run passes for a drift
HARMLESS = 0.1  # a drift over the whole run, as a share of the mean

# As the template nemd_conductance.in prints it.
_BLOCK = re.compile(r"^block \d+: (\S+) eV/ps across \S+ K$", re.MULTILINE)


def require_steady_flux(log: str) -> None:
    """Passes a log that has too few blocks to tell, or none."""
    powers = [float(power) for power in _BLOCK.findall(log)]
    if len(powers) < 4:
        return
    from scipy.stats import linregress

    # A transient dies away, so it is followed better by the logarithm of time than by time.
    times = [math.log(block + 0.5) for block in range(len(powers))]
    trend = linregress(times, powers)
    drift, mean = trend.slope * (times[-1] - times[0]), sum(powers) / len(powers)
    if trend.pvalue < BY_CHANCE and abs(drift) > HARMLESS * abs(mean):
        raise Failure(
            "unconverged",
            f"the heat flux is not steady: it went from {powers[0]:.3g} to {powers[-1]:.3g} eV/ps "
            "during the blocks. Raise the variable `settle`",
        )
