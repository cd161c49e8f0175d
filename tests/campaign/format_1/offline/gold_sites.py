import os


def score(structure):
    if os.environ.get("FAIL"):
        raise ValueError("no convergence")
    gold = [index for index, site in enumerate(structure) if site.specie.symbol == "Au"]
    return {"value": sum(gold), "first": gold[0], "near": gold[1] - gold[0] == 1, "sites": gold}
