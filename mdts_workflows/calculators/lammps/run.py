"""One run of the LAMMPS executable."""

import re

from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.calculators.core.program import Program, last_lines
from mdts_workflows.calculators.core.workspace import Workspace
from mdts_workflows.errors import MdtsError, WorkerError

_BANNER = r"^LAMMPS \((\d.*)\)"
_UNCONVERGED = "convergence failed|Charges did not converge"  # from charge equilibration
_RESULT = "mdts-result.txt"


def print_result(name: str, formula: str) -> str:
    """The command that hands one number back, at full precision."""
    return f"print '{name} $({formula}:%.17g)' append {_RESULT} screen no"


def run_lammps(workspace: Workspace, name: str, script: str) -> tuple[dict[str, float], str]:
    """Run `script` as the file `name`. Gives what `print_result` printed, and the screen's text."""
    program = Program(workspace, "lammps_command", "lmp")
    program.environment.pop("LAMMPS_POTENTIALS", None)  # only the campaign's own files count
    directory = workspace.directory
    result = directory / _RESULT
    result.unlink(missing_ok=True)
    (directory / name).write_text(f"{script}\n{print_result('@end', '0')}\n", encoding="utf-8")
    status, text = program.run(["-in", name, "-nocite"], directory / "lammps.out", _BANNER)
    workspace.versions["lammps"] = re.findall(_BANNER, text, re.MULTILINE)[0]
    if re.search("wall ?time limit reached", text, re.IGNORECASE):
        raise Failure("truncated", f"LAMMPS skipped part of {name}: its `timer timeout` ran out")
    if error := re.search(r"^ERROR.*(\n(For more|Last ).*)*", text, re.MULTILINE):
        raise explain(error[0])
    if status:
        raise Failure("crash", f"LAMMPS ended with exit status {status}: {last_lines(text)}")
    refuse_warnings(text)
    rows = [line.split() for line in result.read_text().splitlines()] if result.exists() else []
    if rows[-1:] != [["@end", "0"]]:
        raise Failure("truncated", f"LAMMPS stopped before the end of {name}: {last_lines(text)}")
    return {key: float(number) for key, number in rows[:-1]}, text


def refuse_warnings(text: str) -> None:
    """LAMMPS carries on after some faults that spoil the result."""
    if warning := re.search(rf"^WARNING: .*(Lost atoms|{_UNCONVERGED}).*", text, re.MULTILINE):
        raise explain(warning[0])


def explain(error: str) -> MdtsError:
    lines = [line.strip() for line in error.splitlines() if not line.startswith("For more")]
    message = "LAMMPS: " + re.sub(r" \(\S+\.(cpp|h):\d+\)", "", "; ".join(filter(None, lines)))
    if re.search("not enabled in this LAMMPS binary|Failed to (re)?allocate", error):
        return WorkerError(message)
    if re.search("Lost atoms|Out of range atoms|fell apart", error):
        return Failure("fell apart", message)
    if re.search(_UNCONVERGED, error):
        return Failure("unconverged", message)
    return Failure("not finite" if "Non-numeric" in error else "crash", message)
