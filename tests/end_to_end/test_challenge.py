"""A challenge starts and ends while two workers are busy."""

from benchmarks.challenge import run
from tests.models import small_version


def test_a_tenth_goes_to_the_challenger_and_no_id_sees_both_versions(store):
    store.publish(small_version(seed=1), by="test")
    result = run(store, decisions=4000, callers=2)
    assert (result.failed_calls, result.saw_both) == (0, 0)
    assert min(result.new_ids, result.retries) > 1000
    assert abs(result.standard_errors) < 4
    assert result.replayed_the_same == result.decisions
