from cephbench.protocol.record_sizes import WRAPPING_BYTES, thinned_bytes
from tests.support.ceph_run import measurement, point


def test_a_conductor_with_no_room_keeps_every_trial_and_every_count(start):
    load = point(repetitions=2)
    run = start(measurement(load, trial_record_bytes=0))
    (row,) = run.succeed()
    assert row.trials == 2
    for trial in (trial for trial in run.trials() if trial.work):
        assert trial.osd_series is None
        assert sum(trial.work.histogram.values()) == sum(trial.work.ops) > 0
    texts = [path.read_bytes() for path in run.folder.glob("records/record-*")]
    assert max(len(text) for text in texts if b'"kind":"trial"' in text) + WRAPPING_BYTES <= thinned_bytes(load)
