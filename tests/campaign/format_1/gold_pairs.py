def count(structure):
    gold = [site for site in structure if site.specie.symbol == "Au"]
    return sum(a.distance(b) < 3 for a in gold for b in gold if a is not b) / 2
