"""cost.tsv, from the jobs' benchmark files."""

import pytest

from sif.report.cost import summarize_costs

BENCHMARK = b"s\th:m:s\tmax_rss\tstartup_s\n120.0\t0:02:00\t512.5\t30.0\n"


def test_startup_is_summed_over_jobs_that_record_it(tmp_path):
    (tmp_path / "train").mkdir()
    (tmp_path / "train/new.tsv").write_bytes(BENCHMARK)
    (tmp_path / "train/old.tsv").write_text("s\tmax_rss\n60\tNA\n")
    (tmp_path / "parse.tsv").write_text("s\tmax_rss\n6\t-\n")
    assert summarize_costs(tmp_path) == [
        {"rule": "train", "jobs": 2, "minutes": 3, "peak_mb": 512.5, "startup_minutes": 0.5},
        {"rule": "parse", "jobs": 1, "minutes": 0.1, "peak_mb": None, "startup_minutes": None},
    ]


@pytest.mark.parametrize("padding", [b"", b"\0" * 8, b"\xff"])
def test_truncated_benchmark_is_skipped_with_warning(tmp_path, caplog, padding):
    (tmp_path / "train.tsv").write_bytes(BENCHMARK)
    expected = summarize_costs(tmp_path)
    for length in range(len(BENCHMARK)):
        (tmp_path / "parse.tsv").write_bytes(BENCHMARK[:length] + padding)
        assert summarize_costs(tmp_path) == expected
    assert "parse.tsv is empty or truncated" in caplog.text
