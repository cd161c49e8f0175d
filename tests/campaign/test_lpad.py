"""Each row of the manual's table of `lpad` commands."""

import time

from fireworks import FWorker

from tests.lab import true_value, wait_until


def test_rerun_recomputes_a_finished_trial(lab):
    campaign = lab.submit(budget=2)
    lab.drain()
    trial = campaign.trials()[0]
    lab.launchpad.rerun_fw(trial.fw_id)
    assert campaign.step().pending == 1
    lab.set("offset")
    lab.drain()
    again = campaign.trials()[0]
    assert again.value == trial.value + 0.5
    assert again.document["attempts"][0]["value"] == trial.value
    assert len(campaign.trials()) == 2


def test_rerun_of_a_fizzled_pack_recomputes_only_its_failure_with_no_step_between(lab):
    campaign = lab.submit(budget=3, pack=3)
    bad = campaign.trials()[1]
    lab.set("fail", bad)
    lab.drain()
    assert lab.state_of(bad.fw_id) == "FIZZLED"
    lab.clear("fail", bad)
    lab.launchpad.rerun_fw(bad.fw_id)
    lab.drain()
    lab.assert_sound(campaign, 3)
    assert sorted(lab.calls().values()) == [1, 1, 2]


def test_rerun_before_the_result_was_collected(lab):
    campaign = lab.submit(budget=1)
    lab.launch()
    lab.launchpad.rerun_fw(campaign.trials()[0].fw_id)
    lab.set("offset")
    lab.drain()
    assert campaign.best.value == true_value(campaign.best.labels) + 0.5


def test_defuse_cancels_and_reignite_revives(lab):
    campaign = lab.submit()
    trial = campaign.trials()[0]
    lab.launchpad.defuse_fw(trial.fw_id)
    assert (campaign.step().cancelled, campaign.status().pending) == (1, 2)
    assert lab.state_of(trial.fw_id) == "DEFUSED"
    lab.launchpad.reignite_fw(trial.fw_id)
    lab.drain()
    lab.assert_sound(campaign, 6)
    assert campaign.trials()[0].state == "done"


def test_defusing_a_rerun_keeps_the_earlier_value(lab):
    campaign = lab.submit(budget=1)
    lab.drain()
    fw_id = campaign.best.fw_id
    lab.launchpad.rerun_fw(fw_id)
    campaign.step()
    lab.launchpad.defuse_fw(fw_id)
    campaign.step()
    lab.assert_sound(campaign, 1)
    lab.launchpad.reignite_fw(fw_id)
    assert campaign.step().pending == 1


def test_pause_frees_the_slot_and_keeps_its_share_of_the_budget(lab):
    campaign = lab.submit(budget=4, parallel=1)
    fw_id = campaign.trials()[0].fw_id
    lab.launchpad.pause_fw(fw_id)
    status = campaign.run(workers=1)
    assert (status.state, status.done, status.pending) == ("waiting", 3, 1)
    lab.launchpad.resume_fw(fw_id)
    lab.drain()
    lab.assert_sound(campaign, 4)


def test_delete_cancels_a_pending_trial_and_keeps_a_finished_one(lab):
    campaign = lab.submit()
    first, second = campaign.trials()
    lab.launch(first.fw_id)
    for trial in (first, second):
        lab.launchpad.delete_wf(trial.fw_id)
    campaign.step()
    lab.drain()
    lab.assert_sound(campaign, 6)
    assert [trial.state for trial in campaign.trials()[:2]] == ["done", "cancelled"]


def test_the_result_of_a_job_deleted_while_running_waits_for_retry(lab):
    campaign = lab.submit(budget=1)
    trial = campaign.trials()[0]
    lab.hanging_worker(trial)
    lab.launchpad.delete_wf(trial.fw_id)
    campaign.step()
    lab.clear("hang", trial)
    wait_until(lambda: "inbox" in campaign.trials()[0].document)
    campaign.step()
    assert campaign.trials()[0].state == "cancelled"
    assert campaign.retry(cancelled=True) == [0]
    assert campaign.trials()[0].value == true_value(trial.labels)
    assert lab.calls()["".join(trial.labels)] == 1


def test_reset_reuses_fw_ids_without_confusing_trials(lab):
    campaign = lab.submit()
    old_ids = [trial.fw_id for trial in campaign.trials()]
    lab.launchpad.reset("", require_password=False)
    other = lab.submit("other", seed=5)
    assert [trial.fw_id for trial in other.trials()] == old_ids
    lab.drain()
    assert campaign.step().cancelled == 2
    lab.drain()
    lab.assert_sound(campaign, 6)
    lab.assert_sound(other, 6)


def test_detect_lostruns_rerun_continues_a_pack_where_it_died(lab):
    campaign = lab.submit(budget=3, pack=3)
    trial = campaign.trials()[1]
    lab.kill_during(trial)
    assert lab.launchpad.detect_lostruns(expiration_secs=0, rerun=True)[1] == [trial.fw_id]
    lab.drain()
    lab.assert_sound(campaign, 3)
    assert sorted(lab.calls().values()) == [1, 1, 2]
    assert lab.db.fireworks.count_documents({}) == 1


def test_detect_lostruns_fizzle_retries_a_dead_job_and_spares_a_healthy_one(lab):
    campaign = lab.submit(budget=2)
    dead, healthy = campaign.trials()
    lab.launchpad.pause_fw(healthy.fw_id)
    lab.kill_during(dead)
    lab.launchpad.resume_fw(healthy.fw_id)
    worker = lab.hanging_worker(healthy)
    time.sleep(0.01)
    assert len(lab.launchpad.detect_lostruns(expiration_secs=0, fizzle=True)[1]) == 2
    campaign.step()
    assert [trial.document["losses"] for trial in campaign.trials()] == [1, 0]
    lab.clear("hang", healthy)
    worker.join()
    campaign.step()
    lab.assert_sound(campaign, 2)


def test_deleting_a_rerun_that_was_lost_once_keeps_the_earlier_value(lab):
    campaign = lab.submit(budget=1)
    lab.drain()
    trial = campaign.best
    lab.launchpad.rerun_fw(trial.fw_id)
    lab.kill_during(trial)
    campaign.step()
    lab.launchpad.delete_wf(campaign.trials()[0].fw_id)
    campaign.step()
    lab.assert_sound(campaign, 1)


def test_a_rerun_survives_a_reservation_that_detect_unreserved_cancels(lab):
    campaign = lab.submit(budget=1)
    lab.drain()
    lab.launchpad.rerun_fw(campaign.best.fw_id)
    _, launch_id = lab.launchpad.reserve_fw(FWorker(), str(lab.folder))
    assert lab.launchpad.detect_unreserved(expiration_secs=0, rerun=True) == [launch_id]
    lab.set("offset")
    lab.drain()
    assert campaign.best.value == true_value(campaign.best.labels) + 0.5
