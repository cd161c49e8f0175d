import shutil
import socket
import subprocess
from pathlib import Path

import pymongo
import pytest
from fireworks.user_objects.queue_adapters.common_adapter import CommonAdapter
from fireworks.utilities.fw_serializers import load_object, load_object_from_file

from mdts_workflows.cluster.launchers import check_launchers, write_launchers
from mdts_workflows.database.connection import connect
from mdts_workflows.database.install import find_mongod
from mdts_workflows.database.launchpad_file import configured_launchpad
from mdts_workflows.database.mongod import command
from mdts_workflows.errors import InputError


@pytest.fixture
def launchers(project):
    write_launchers(project)
    return project / "launchers"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_files_are_written_once_and_leave_the_private_database_in_use(project):
    written = write_launchers(project)
    assert configured_launchpad() is None
    for path in written:
        assert "{{ " not in path.read_text()
        if path.suffix == ".sh":
            subprocess.run(["bash", "-n", path], check=True)
        if path.name.startswith(("launchpad", "FW_config", "my_fworker")):
            assert path.stat().st_mode & 0o077 == 0
    written[0].write_text("mine")
    written[1].unlink()
    assert write_launchers(project) == [written[1]]
    assert written[0].read_text() == "mine"


def test_a_folders_name_stays_text(project):
    folder = project / "it's $(touch made) #1: é"
    write_launchers(folder)
    rows = dict(check_launchers(folder))
    assert f"{folder}/mdts-data/my_launchpad.yaml" in rows["launchers/environment.sh"]
    assert not list(project.rglob("made"))


@pytest.mark.parametrize(("name", "offline"), [("pbs", False), ("pbs_offline", True)])
def test_the_pbs_script_renders_and_runs(name, offline, launchers, project, fake_program):
    rlaunch = fake_program("rlaunch", 'pwd; printf "%s\\n" "$@"')
    with (launchers / "environment.sh").open("a") as environment:
        environment.write(f"PATH={rlaunch.parent}:$PATH\n")
    adapter = CommonAdapter.from_file(str(launchers / f"qadapter_{name}.yaml"))
    adapter.update(ppnode=8, queue="long")
    script = adapter.get_script_str(str(project))
    directives = {"#PBS -l nodes=1:ppn=8", "#PBS -l walltime=01:00:00", "#PBS -q long"}
    assert directives < set(script.splitlines())
    assert "#PBS -A" not in script
    # PBS starts a job in the home folder.
    env = {"PBS_O_WORKDIR": str(project), "PATH": "/usr/bin:/bin"}
    ran = subprocess.check_output(["bash", "-c", script], cwd="/", env=env, text=True).splitlines()
    assert ran[0] == str(project)
    assert str(launchers / "my_fworker.yaml") in ran
    assert ("--offline" in ran) == offline
    assert (str(project / "mdts-data" / "my_launchpad.yaml") in ran) != offline


@pytest.mark.parametrize("name", ["pbs", "pbs_offline"])
def test_pbs_jobs_are_counted_though_no_queue_is_named(name, launchers, fake_program, monkeypatch):
    listing = """Job ID   Username Queue Jobname SessID NDS TSK Memory Time  S Time
1.server ada      workq trial   11     1   1   --     01:00 R 00:01
2.server ada      long  trial   --     1   1   --     01:00 Q --"""
    monkeypatch.setenv("PATH", str(fake_program("qstat", f"echo '{listing}'").parent))
    adapter = load_object(load_object_from_file(f"{launchers}/qadapter_{name}.yaml").to_dict())
    assert adapter.get_njobs_in_queue("ada") == 2
    assert "#PBS -q" not in adapter.get_script_str(".")
    adapter.update(queue="long")
    assert adapter.get_njobs_in_queue("ada") == 1


def test_new_jobs_inherit_the_cluster_but_not_this_jobs_size(launchers, fake_program):
    fake_program("mdts", "true")
    qlaunch = fake_program("qlaunch", "env | grep -E '^(SLURM|SRUN)_'")
    with (launchers / "environment.sh").open("a") as environment:
        environment.write(f"PATH={qlaunch.parent}:$PATH\n")
    env = {"PATH": "/usr/bin:/bin", "SLURM_CLUSTERS": "x", "SLURM_CPUS_PER_TASK": "4"}
    printed = subprocess.check_output(["bash", launchers / "advance.sh"], env=env, text=True)
    assert printed.split() == ["SLURM_CLUSTERS=x"]


def test_check_says_what_jobs_would_do(launchers, project, launchpad_file, tmp_path):
    assert check_launchers(tmp_path) == []
    with connect(launchpad_file) as database:
        rows = dict(check_launchers(project, database, category="dft", offline=True))
        assert rows["launchers/environment.sh"].startswith("warning: jobs would use")
        assert rows["launchers/qadapter_slurm.yaml"].startswith("warning: lacks --offline")
        Path("my_launchpad.yaml").symlink_to(launchpad_file)
        edit(launchers / "my_fworker.yaml", "category: ''", "category: gpu")
        rows = dict(check_launchers(project, database, category="dft"))
    assert rows["launchers/environment.sh"].endswith("answers")
    assert rows["launchers/my_fworker.yaml"].startswith("warning: takes only the category gpu")


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("qadapter_slurm.yaml", "walltime:", "wall_time:", "did you mean 'walltime'"),
        ("qadapter_slurm.yaml", "SLURM", "slurm", "did you mean 'SLURM'"),
        ("qadapter_slurm.yaml", "mem:", "logdir: /no/such/logs", "logdir: the folder"),
        ("qadapter_slurm.yaml", "mem:", "1: one", "unknown key '1'"),
        ("qadapter_slurm.yaml", ": rlaunch", ": /no/rlaunch", "no program /no/rlaunch"),
        ("qadapter_slurm.yaml", '"$FWORKER"', "my_fworker.yaml", "-w needs the absolute path"),
        ("qadapter_slurm.yaml", '"$FWORKER"', '"$FWORKER', "bash cannot read"),
        ("qadapter_pbs.yaml", "rocket_launch:", "#", "rocket_launch: this key is required"),
        ("my_fworker.yaml", "true}}'", "True}}'", "query: must be a JSON object"),
        ("my_fworker.yaml", "category: ''", "", "category: this key is required"),
        ("my_fworker.yaml", "env: {}", "envs: {}", "did you mean 'env'"),
        ("environment.sh", "# module", "no-such-module", "command not found"),
        ("environment.sh", "qadapter_slurm", "qadapter_slrum", "QADAPTER: there is no file"),
        ("environment.sh", "\n", "\r\n", "Windows line endings"),
    ],
)
def test_check_names_the_file_and_the_fault(name, old, new, message, launchers, project):
    edit(launchers / name, old, new)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        check_launchers(project)


def test_check_refuses_unknown_resources_and_a_project_that_moved(launchers, project, tmp_path):
    with pytest.raises(InputError, match=r"queue\.resources.*did you mean 'ntasks'"):
        check_launchers(project, resources={"tasks": 4})
    with pytest.raises(InputError, match="has moved"):
        check_launchers(shutil.copytree(project, tmp_path / "copy"))


@pytest.fixture
def server_with_login_and_tls(tmp_path, program):
    """The port of a server on the loopback address that the example launchpads fit."""
    pem = tmp_path / "ca.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    key = tmp_path / "key.pem"
    subprocess.run([program("openssl"), *request.split(), "-keyout", key, "-out", pem], check=True)
    key.write_text(key.read_text() + pem.read_text())
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "db").mkdir()
    socket_path = Path(f"/tmp/mdts-test-{port}.sock")
    tls = ["--tlsMode", "allowTLS", "--tlsCertificateKeyFile", key, "--tlsCAFile", pem]
    tls.append("--tlsAllowConnectionsWithoutCertificates")
    arguments = command(find_mongod(), tmp_path / "db", socket_path, ("127.0.0.1", port))
    with subprocess.Popen([*arguments, *tls], stdout=subprocess.DEVNULL) as server:
        try:
            login = {"pwd": "my password", "roles": ["root"]}
            with pymongo.MongoClient("127.0.0.1", port) as client:
                client.admin.command("createUser", "my_user", **login)
            with pymongo.MongoClient(
                "127.0.0.1", port, username="my_user", password="my password"
            ) as client:
                client.my_database.command(
                    "createUser", "my_user", **login | {"roles": ["readWrite"]}
                )
            yield port, pem
        finally:
            server.terminate()


def test_the_example_launchpads_work_for_us_and_for_lpad(launchers, server_with_login_and_tls):
    port, pem = server_with_login_and_tls
    for name in ("password", "tls"):
        edit(launchers / f"launchpad_{name}.yaml", "mongodb.example.org", "127.0.0.1")
        edit(launchers / f"launchpad_{name}.yaml", "27017", str(port))
    edit(launchers / "launchpad_tls.yaml", "/absolute/path/to/ca.pem", str(pem))
    hosts = "one.example.org:27017,two.example.org:27017/?replicaSet=rs0"
    edit(launchers / "launchpad_uri.yaml", hosts, f"127.0.0.1:{port}/?tlsCAFile={pem}")
    for count, path in enumerate(sorted(launchers.glob("launchpad_*")), start=1):
        with connect(path) as database:
            subprocess.run(["lpad", "-l", path, "add_scripts", "true"], check=True)
            assert database.db.fireworks.count_documents({}) == count
    assert count == 3
