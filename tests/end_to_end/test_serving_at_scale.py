"""A batch and a service on two Ray nodes, under load, with a tiny model that they fetch from S3.

PAGEFORK_FULL_SCALE=1 makes it 2,000 files and 1,000 requests.
"""

import json
from collections import Counter

import pytest

from tests.end_to_end.at_scale import FILES, REQUESTS
from tests.support.samples import ROOT, WORDS, on_two_nodes

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def seen(tmp_path_factory, reader_model):
    folder = tmp_path_factory.mktemp("scale")
    on_two_nodes(folder, "env", f"PYTHONPATH={ROOT}", "python", "-m", "tests.end_to_end.at_scale", reader_model)
    return {name: json.loads((folder / f"{name}.json").read_text()) for name in ("batch", "service")}


def test_a_killed_batch_resumes_with_none_lost_or_doubled(seen):
    batch = seen["batch"]
    assert sorted(batch["documents"]) == [[number, f"{WORDS[number % 3]}\n"] for number in range(FILES) if number % 500]
    assert sorted(batch["failed"]) == [[number, "the file is empty"] for number in range(0, FILES, 500)]
    parsed, failed, already_done = batch["counts"]
    assert parsed + failed + already_done == FILES and min(parsed, already_done) > 50
    assert (batch["nodes"], batch["killed_replicas"]) == (2, 1)


def test_the_drivers_memory_does_not_grow_with_the_batch(seen):
    first, *_, last = seen["batch"]["memory"]
    assert last < 1.05 * first


def test_the_service_outlives_its_job_and_spreads_one_file_over_both_nodes(seen):
    assert (seen["service"]["replicas_at_first"], seen["service"]["nodes"]) == (1, [2, 2])


def test_a_service_that_already_listens_widely_is_not_replaced_by_one_without_a_key(seen):
    assert "to listen on 0.0.0.0, beyond loopback, set PAGEFORK_API_KEY" in seen["service"]["without_key"]


def test_every_request_ends_in_a_right_result_or_a_clear_error(seen):
    tenth = REQUESTS // 10
    endings = {("good", 200, True): 8 * tenth, ("bad", 400, True): tenth, ("dropped", 200, True): tenth}
    assert Counter(map(tuple, seen["service"]["endings"])) == endings
    assert seen["service"]["refusals"] > 0


def test_clients_that_leave_free_their_work_and_memory_returns(seen):
    service = seen["service"]
    assert service["pages"] < 3 * REQUESTS, "those that left had asked for ten times as many"
    assert len(service["growth"]) >= 2 and max(service["growth"]) < 30 << 20
    assert service["uploads_left"] == []
