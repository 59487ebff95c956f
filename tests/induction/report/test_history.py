"""The diffs of events that the script browser shows."""

from hypothesis import given
from hypothesis import strategies as st

from sif.induction.event_diff import find_moved_events
from sif.induction.report.history import build_history, diff_events
from sif.io.tables import TableText, read_table

event_lists = st.lists(st.sampled_from("abcde"), max_size=8)


def parse_changes(*rows):
    text = "\n".join(["step,event,change,reason,precedes,probability", *rows])
    return list(read_table(TableText("changes", text), ()))


def filter_events(lines, *changes):
    return [line.event for line in lines if line.change in changes]


@given(event_lists, event_lists)
def test_diff_covers_all_events(before, after):
    lines = diff_events(before, after, {})
    assert filter_events(lines, "", "moved", "added") == after
    assert sorted(filter_events(lines, "", "moved", "removed")) == sorted(before)
    remaining_events = iter(before)
    assert all(event in remaining_events for event in filter_events(lines, ""))


@given(st.permutations(range(7)))
def test_diff_marks_fewest_moves_with_original_steps(order):
    lines = diff_events(list(map(str, range(7))), list(map(str, order)), {})
    moved_lines = [line for line in lines if line.change]
    assert len(moved_lines) == len(find_moved_events(order))
    assert all(line.note == f"Moved from step {int(line.event) + 1}." for line in moved_lines)


@given(st.sets(st.integers(0, 6)))
def test_removed_events_keep_their_positions(removed_indices):
    before = list("abcdefg")
    lines = diff_events(
        before, [event for index, event in enumerate(before) if index not in removed_indices], {}
    )
    assert [line.event for line in lines] == before
    assert filter_events(lines, "removed") == [before[index] for index in sorted(removed_indices)]


def test_change_log_breaks_ties():
    for index, event in enumerate("ab"):
        (row,) = parse_changes(f"{index + 1},{event},moved,order")
        assert filter_events(diff_events("ab", "ba", {index: row}), "moved") == [event]
        (row,) = parse_changes(f"{index + 1},a,removed,repeat")
        assert diff_events("aa", "a", {index: row})[index].change == "removed"


def test_notes_explain_truncation_cycle_and_custom_reason():
    stages = {"generated": ["a", "b"], "reordered": ["a", "b"], "shortened": ["a"]}
    changes = {
        "generated": parse_changes("3,c,removed,cut off"),
        "reordered": parse_changes("2,b,none,cycle,a,0.6"),
        "shortened": parse_changes("2,b,removed,too long"),
    }
    assert [lines[-1].note for _, lines in build_history(stages, changes)] == [
        "Removed, since the length limit cut it off.",
        "Not moved, since the classifier's predictions form a cycle: it should come before “a” "
        "(probability 0.60).",
        "Removed as too long.",
    ]


@given(st.integers(0, 9).flatmap(lambda length: st.permutations(range(length))))
def test_moved_events_complement_earliest_longest_increasing_subsequence(order):
    """The tie-breaking determines the rows of reordered.changes.tsv."""
    longest_by_end = []
    for index in order:
        prefixes = (subsequence for subsequence in longest_by_end if subsequence[-1] < index)
        longest_by_end.append([*max(prefixes, key=len, default=[]), index])
    unmoved_indices = max(longest_by_end, key=len, default=[])
    assert find_moved_events(order) == sorted(set(order) - set(unmoved_indices))
