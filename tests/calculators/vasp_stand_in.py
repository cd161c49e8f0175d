"""Stands in for VASP: reads its inputs, and writes outputs of its format with made-up numbers.

An atom's force is its atomic position times the length of its element's symbol. A relaxation
moves each free atom by 0.01 of the first lattice vector. The one argument is how to misbehave.
"""

import os
import signal
import sys
from pathlib import Path

mode = sys.argv[1]
incar = dict(map(str.strip, line.split("=")) for line in Path("INCAR").read_text().splitlines())
poscar = Path("POSCAR").read_text().splitlines()
cell = [[float(word) for word in line.split()] for line in poscar[2:5]]
kinds = poscar[5].split()
symbols = [s for s, count in zip(kinds, poscar[6].split(), strict=True) for _ in range(int(count))]
sites = [line.split() for line in poscar[-len(symbols) :]]
titles = [line.split("=")[1] for line in Path("POTCAR").read_text().splitlines() if "TITEL" in line]
assert [title.split()[1].split("_")[0] for title in titles] == kinds
with Path("calls").open("a") as calls:
    print(incar["NSW"], incar["ISIF"], incar["ALGO"], file=calls)

step = 0.01 if int(incar["NSW"]) else 0
places = [[float(s[0]) + step * ("F" not in s[3:6]), float(s[1]), float(s[2])] for s in sites]
rows = [" ".join([*map(str, place), *site[3:]]) for place, site in zip(places, sites, strict=True)]
Path("CONTCAR").write_text("\n".join([*poscar[: -len(symbols)], *rows, ""]))
ending = "reached required accuracy - stopping structural energy minimisation" if step else ""
ending = {"stopped": "soft stop encountered!  aborting job ...", "gives-up": ""}.get(mode, ending)
Path("OUTCAR").write_text(f" vasp.6.4.2\n {ending}\n")
Path("OSZICAR").write_text("")
if mode == "killed":
    os.kill(os.getpid(), signal.SIGKILL)
if mode == "crash":
    sys.exit("forrtl: severe (174): SIGSEGV")
if mode == "tetrahedra" and incar["ISMEAR"] == "-5":
    print("Tetrahedron method fails")


def array(name, rows):
    return (
        f'<varray name="{name}">' + "".join(f"<v>{x} {y} {z}</v>" for x, y, z in rows) + "</varray>"
    )


def structure(attribute=""):
    body = f"<crystal>{array('basis', cell)}</crystal>{array('positions', places)}"
    return f"<structure {attribute}>{body}</structure>"


def table(name, rows):
    cells = "".join("<rc>" + "".join(f"<c>{c}</c>" for c in row) + "</rc>" for row in rows)
    return f'<array name="{name}"><set>{cells}</set></array>'


free, zero = -len(symbols) - 0.5, -len(symbols)
energy = f'<energy><i name="e_fr_energy">{free}</i><i name="e_0_energy">{zero}</i></energy>'
stalls = mode == "stalls" or (mode == "needs-normal" and incar["ALGO"].lower() != "normal")
tags = "".join(
    f'<i type="int" name="{t}">{incar[t]}</i>' for t in ("NELM", "NSW", "IBRION", "ISMEAR")
)
tags += f'<i type="string" name="ALGO">{incar["ALGO"]}</i>'
tags += f'<i name="NELECT">{6.0 * len(symbols)}</i>'
forces = [[len(symbol) * x for x in place] for symbol, place in zip(symbols, places, strict=True)]
xml = f"""<modeling>
<generator><i name="version" type="string">6.4.2 </i></generator>
<incar>{tags}</incar><parameters>{tags}</parameters>
<atominfo>{table("atoms", [[s, 1] for s in symbols])}
{table("atomtypes", [[1, 1, 1, 1, title] for title in titles])}</atominfo>
{structure('name="initialpos"')}
<calculation>{f"<scstep>{energy}</scstep>" * (int(incar["NELM"]) if stalls else 5)}
{structure()}{array("forces", forces)}{array("stress", [[10, 0, 0], [0, 0, 20], [0, 20, 0]])}
{energy}</calculation>
{structure('name="finalpos"')}
</modeling>"""
Path("vasprun.xml").write_text(xml[:-200] if mode == "truncated" else xml)
