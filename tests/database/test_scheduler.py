import pytest

from mdts_workflows.cluster.scheduler import can_ask_about, jobs_are_gone

QSTAT = """Job id            Name             User              Time Use S Queue
----------------  ---------------- ----------------  -------- - -----
1.server          demo_trial_0     me                00:00:01 R workq
2.server          demo_trial_1     me                       0 Q workq
3.server          demo_trial_2     me                00:00:09 C workq"""
SQUEUE = "ARRAY_JOB_ID ST\n1 R\n2 PD\n3 CA"
UNKNOWN = [None] * 4


@pytest.mark.parametrize(
    ("name", "body", "gone"),
    [
        ("squeue", f"echo '{SQUEUE}'", [False, False, True, True]),
        ("squeue", "echo ARRAY_JOB_ID ST", [True] * 4),
        ("squeue", "echo ARRAY_JOB_ID ST; exit 1", UNKNOWN),
        ("squeue", "true", UNKNOWN),
        ("squeue", "echo ARRAY_JOB_ID ST; echo 'Socket timed out' >&2", UNKNOWN),
        ("qstat", f"echo '{QSTAT}'", [False, False, True, True]),
        ("qstat", "true", [True] * 4),
        ("qstat", "echo 'Connection refused' >&2; exit 1", UNKNOWN),
        ("qstat", "echo 'Down for maintenance'", UNKNOWN),
        ("other", "true", UNKNOWN),
    ],
)
def test_a_job_is_gone_only_if_the_scheduler_says_so(name, body, gone, fake_program, monkeypatch):
    monkeypatch.setenv("PATH", str(fake_program(name, body).parent))
    assert jobs_are_gone([1, "2", "3", "4"]) == dict(zip("1234", gone, strict=True))


def test_only_jobs_in_a_folder_of_ours_are_asked_about(project, monkeypatch):
    assert can_ask_about(str(project))
    assert not can_ask_about(str(project / "on another cluster"))
    monkeypatch.setattr("os.getuid", lambda: project.stat().st_uid + 1)
    assert not can_ask_about(str(project))


@pytest.mark.parametrize(
    ("elsewhere", "accounting", "gone"),
    [
        ("printf 'CLUSTER: x\\nARRAY_JOB_ID ST\\n7 PD\\n'", "slurmdbd", [False, True]),
        ("echo 'problem talking to the database' >&2; exit 1", "slurmdbd", [None, None]),
        ("echo 'problem talking to the database' >&2; exit 1", "none", [True, True]),
    ],
)
def test_a_job_may_wait_on_another_cluster(elsewhere, accounting, gone, fake_program, monkeypatch):
    fake_program("scontrol", f"echo 'AccountingStorageType = accounting_storage/{accounting}'")
    body = f'case "$*" in *--clusters=all*) {elsewhere};; *) echo ARRAY_JOB_ID ST;; esac'
    monkeypatch.setenv("PATH", str(fake_program("squeue", body).parent))
    assert list(jobs_are_gone([7, 8]).values()) == gone
