import json
import subprocess
import sys

from mdts_workflows.results.wording import placement
from tests.lab import wait_until


def test_status_of_one_campaign(mdts, hostile):
    failed = len(hostile.trials("failed"))
    status = json.loads(mdts("status", hostile.name, "--json").stdout)
    assert (status["done"], status["pending"], status["failed"]) == (30 - failed, 0, failed)
    text = mdts("status", hostile.name).stdout
    assert f"{failed} × exception" in text
    assert "\x1b" not in text


def test_status_of_all(mdts, hostile, alloy):
    overview = json.loads(mdts("status", "--json").stdout)
    assert overview["done"] == sum(each["done"] for each in overview["campaigns"])
    assert {hostile.name, "alloy"} <= {each["name"] for each in overview["campaigns"]}
    assert "alloy" in mdts("status").stdout


def test_watching_follows_a_campaign_to_its_end(lab):
    lab.submit(budget=2)
    program = "from mdts_workflows.cli.main import main; main()"
    arguments = ["status", "demo", "--watch", "--json", "-l", lab.launchpad_file]
    log = lab.folder / "watch.log"
    with log.open("w") as output:
        watcher = subprocess.Popen([sys.executable, "-c", program, *arguments], stdout=output)
    try:
        wait_until(log.read_text)
        lab.drain()
        assert watcher.wait(60) == 0
    finally:
        watcher.kill()
    seen = [json.loads(line) for line in log.read_text().splitlines()]
    assert (seen[0]["done"], seen[-1]["done"], seen[-1]["state"]) == (0, 2, "finished")


def test_best_lists_and_writes(mdts, alloy, tmp_path):
    rows = json.loads(mdts("best", "alloy", "-k", 2, "--json", "-o", "top.vasp").stdout)
    assert [row["value"] for row in rows] == sorted(t.value for t in alloy.trials())[:2]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["top-1.vasp", "top-2.vasp"]
    assert " ".join(alloy.best.labels) in mdts("best", "alloy").stdout.splitlines()[1]


def test_export_can_feed_a_pipe(mdts, alloy):
    lines = mdts("export", "alloy", "-o", "/dev/stdout", "--format", "csv").stdout.splitlines()
    assert lines[0].startswith("number,state,value,")
    assert len(lines) == 9


def test_dump_and_load(mdts, alloy, launchpad_file):
    assert "8 trials" in mdts("dump", "alloy").stderr
    loaded = mdts("load", "alloy.mdts", "--name", "moved", launchpad=launchpad_file)
    assert "moved: finished" in loaded.stdout


def test_a_wrong_name_gets_the_nearest(mdts, alloy):
    result = mdts("best", "aloy")
    assert result.returncode == 1
    assert result.stderr == "Error: there is no campaign named 'aloy'; did you mean 'alloy'?\n"


def test_the_rarer_labels_are_named_by_their_sites():
    problem = {
        "sublattices": [{"positions": [[50], [53], [51]]}, {"positions": [[0, 1], [2, 3], [4, 5]]}]
    }
    labels = ["Cu", "Ag", "Cu", "O", "O", "Vac"]
    assert placement(labels, problem) == "Ag on site 53; Vac on sites 4-5"
