"""The specular X-ray reflectivity of a multilayer on silicon, by Parratt's recursion."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

WAVELENGTH = 0.15406  # nm, Cu Kα
SLICE = 0.7  # nm
GRAZING_ANGLES = np.radians(np.linspace(0.9, 1.3, 81))
# 1 - δ + iβ at that wavelength, to two figures.
INDEX = {
    "air": 1,
    "C": 1 - 7.1e-6 + 1.1e-8j,
    "Si": 1 - 7.6e-6 + 1.7e-7j,
    "Ni": 1 - 2.4e-5 + 5.1e-7j,
    "W": 1 - 4.6e-5 + 3.9e-6j,
}
Layers = list[tuple[str, float]]


def stack(labels: Sequence[str]) -> Layers:
    """Each layer's material and thickness, from the surface down."""
    return [(material, SLICE * len(list(slices))) for material, slices in groupby(labels)]


def can_be_grown(labels: Sequence[str]) -> bool:
    """Bare nickel would oxidise, and more than 20 layers take too long."""
    return labels[0] != "Ni" and len(stack(labels)) <= 20


def reflectivity(layers: Layers, angles: np.ndarray) -> np.ndarray:
    def wavenumber(material: str) -> np.ndarray:
        return 2 * np.pi / WAVELENGTH * np.sqrt(INDEX[material] ** 2 - np.cos(angles) ** 2 + 0j)

    below, amplitude = wavenumber("Si"), np.zeros(len(angles), dtype=complex)
    for material, thickness in reversed([("air", 0.0), *layers]):
        above = wavenumber(material)
        fresnel = (above - below) / (above + below)
        amplitude = (fresnel + amplitude) / (1 + fresnel * amplitude)
        below, amplitude = above, amplitude * np.exp(2j * above * thickness)
    return np.abs(amplitude) ** 2


def mean_reflectivity(layers: Layers) -> float:
    return float(reflectivity(layers, GRAZING_ANGLES).mean())
