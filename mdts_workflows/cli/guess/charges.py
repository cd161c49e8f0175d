"""Point charges that a chemist would accept, and that make given numbers of atoms neutral."""

from collections.abc import Mapping
from functools import cache
from itertools import combinations
from math import copysign, floor, log

from pymatgen.core.composition import Composition
from pymatgen.core.periodic_table import Element

from mdts_workflows.problem.host.crystal import Crystal
from mdts_workflows.problem.host.labels import VACANCY, split_label

Charges = dict[str, float]
Amounts = Mapping[str, float]

_IONIC = {"F": -1, "O": -2, "Cl": -1, "N": -3, "Br": -1, "I": -1, "S": -2, "Se": -2}
# Their compounds are often metals, so these count as anions only where the charges balance.
_BORDERLINE = {"C": -4, "H": -1, "D": -1, "P": -3, "As": -3, "Te": -2}
_ANIONS = _IONIC | _BORDERLINE
_MIXED_VALENT = {
    *("Ti", "V", "Cr", "Mn", "Fe", "Co", "Ni", "Cu", "Nb", "Mo", "Ru", "Rh", "W", "Re", "Ir"),
    *("Ce", "Pr", "Eu", "Tb", "Yb", "U", "Sn", "Sb", "Pb", "Bi", "Tl"),
}
# The share of their charge that the anions may gain or lose, for atoms that the file lacks. In a
# hydrate whose hydrogens were not located it reaches a half.
_MOST_SCALING, _MOST_IF_BORDERLINE = 0.55, 0.03
# Against the logarithm of how rare the states are: the cost of a charge that is wholly unbalanced,
# and of one that mixed valence balances.
_UNBALANCED, _MIXED = 60, 10
# Past this imbalance the file is at fault, and rarer states would only hide it.
_HOPELESS = 0.15
_UNLIKE = 3  # the cost of two charges for elements of one group on one site, as in (Mo,W)S2
_BEAM = 300


def net_charge(charges: Amounts, amounts: Amounts) -> float:
    return sum(charges[label] * amount for label, amount in amounts.items())


def stated_charges(amounts: Amounts) -> Charges:
    """The structure's own, if it has them all."""
    charges = {label: charge for label in amounts if (charge := split_label(label).charge)}
    return charges if len(charges) == len(amounts) else {}


def likely_charges(cell: Crystal, amounts: Amounts) -> Charges:
    """Whole oxidation states, by how often each is found and how well they balance."""
    ranked = sorted(amounts, key=lambda label: -_electronegativity(label))
    ranked.sort(key=lambda label: _symbol(label) not in _ANIONS)
    neighbours = {frozenset(site) - {VACANCY} for site in cell.occupancies}
    relatives = [
        (one, other)
        for site in neighbours
        for one, other in combinations(site, 2)
        if Element(_symbol(one)).group == Element(_symbol(other)).group != 3
    ]
    ionic = sum(amount for label, amount in amounts.items() if _symbol(label) in _IONIC)
    found = []
    for number in range(1, sum(_symbol(label) in _ANIONS for label in ranked) + 1):
        anions, last = set(ranked[:number]), ranked[number - 1]
        # So little phosphorus among so much sulphur is a thiophosphate's.
        if _symbol(last) in _BORDERLINE and 3 * amounts[last] < ionic:
            break
        # Elements like S and Cl that share a site are both anions, or neither is.
        anions |= {
            label
            for site in neighbours
            if site & anions
            for label in site & amounts.keys()
            if _symbol(label) in _ANIONS
        }
        if len(anions) < len(amounts):
            found += [
                (_cost(c, amounts, relatives) + rarity, c)
                for rarity, c in _choices(amounts, anions)
            ]
    return min(found, key=lambda item: item[0])[1] if found else {}


def _choices(amounts: Amounts, anions: set[str]) -> list[tuple[float, Charges]]:
    choices: list[tuple[float, Charges]] = [(0, {})]
    for label in amounts:
        symbol, own = _symbol(label), split_label(label).charge
        rarities = _rarities(symbol)
        states = [_ANIONS[symbol]] if label in anions else [q for q in rarities if q > 0]
        choices = [
            (rarity + rarities.get(state, 0), charges | {label: state})
            for rarity, charges in choices
            for state in ([own] if own else states)
        ]
        choices = sorted(choices, key=lambda item: item[0])[:_BEAM]
    return choices


def _cost(charges: Charges, amounts: Amounts, relatives: list[tuple[str, str]]) -> float:
    negative = -sum(min(0, charges[label]) * amount for label, amount in amounts.items()) or 1
    before = abs(net_charge(charges, amounts))
    after = abs(net_charge(charges | _mixed_valence(charges, amounts), amounts))
    unlike = sum(charges[one] != charges[other] for one, other in relatives)
    imbalance = min(after / negative, _HOPELESS)
    return _UNBALANCED * imbalance + _MIXED * (before - after) / negative + _UNLIKE * unlike


def balanced(charges: Charges, amounts: Amounts) -> tuple[Charges, str]:
    """Neutral charges and what was done to get them; none if point charges make no sense."""
    means = _mixed_valence(charges, amounts)
    charges = charges | means
    done = [f"{label} has the mean charge {q:+.4g}" for label, q in means.items()]
    anions = {label: amount for label, amount in amounts.items() if charges[label] < 0}
    if not anions:
        return {}, ""
    scaling = net_charge(charges, amounts) / -net_charge(charges, anions)
    is_ionic = any(_symbol(label) in _IONIC for label in anions)
    if abs(scaling) > (_MOST_SCALING if is_ionic else _MOST_IF_BORDERLINE):
        return {}, ""
    if abs(scaling) > 1e-7:
        charges |= {label: charges[label] * (1 + scaling) for label in anions}
        doubt = "; THAT IS MUCH, so check the composition: atoms may be missing" * (
            abs(scaling) > 0.04
        )
        done.append(f"the anions' charges are changed by {scaling:+.2%}{doubt}")
    rounded = {label: round(q) if q == round(q) else round(q, 6) for label, q in charges.items()}
    return rounded, " and ".join(done)


def _mixed_valence(charges: Charges, amounts: Amounts) -> Charges:
    """Mean charges of the metals that make up for missing or extra ions, as in Li0.5CoO2."""
    means: Charges = {}
    while abs(net := net_charge(charges | means, amounts)) > 1e-7:
        step, options = -copysign(1, net), []
        for label, amount in amounts.items():
            symbol, now = _symbol(label), means.get(label, charges[label])
            state = step * (floor(step * now + 1e-9) + 1)
            is_free = symbol in _MIXED_VALENT and amount and min(now, state) >= _lowest(symbol)
            if is_free and abs(state - charges[label]) <= 1:
                rarities = _rarities(symbol)
                # Tin and its like pass from one state to the next but one.
                rarity = rarities.get(state, rarities.get(state + step))
                if rarity is not None:
                    options.append((rarity - rarities.get(round(now), 0), label, now, state))
        if not options:
            break
        _, label, now, state = min(options)
        means[label] = now + step * min(abs(state - now), abs(net) / amounts[label])
    return means


def _lowest(symbol: str) -> int:
    """Tin, bismuth and their like keep their two s electrons, but no others."""
    return max(1, int(Element(symbol).group) - 12)


@cache
def _rarities(symbol: str) -> dict[float, float]:
    """Minus the logarithm of how often the ICSD has each oxidation state, against the commonest."""
    element = Element("H" if symbol == "D" else symbol)
    Composition("NaCl").oxi_state_guesses()  # loads the table
    table = {
        ion.oxi_state: n for ion, n in (Composition.oxi_prob or {}).items() if ion.Z == element.Z
    }
    counts = {state: table[state] for state in element.icsd_oxidation_states if state in table}
    counts = counts or dict.fromkeys(element.common_oxidation_states, 1)
    return {state: log(max(counts.values()) / number) for state, number in counts.items()}


def _symbol(label: str) -> str:
    return split_label(label).element


def _electronegativity(label: str) -> float:
    return float(Element(_symbol(label)).X) if _symbol(label) in _ANIONS else 0
