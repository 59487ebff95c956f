"""The report, in a real browser."""

import os
import re
import shutil
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest
from selenium import webdriver
from selenium.webdriver.support.ui import Select, WebDriverWait

from report_run import INJECTION_TEXT, NOVEL_SCENARIO, SyntheticRun
from sif.report.sections import Plot
from workspace import JOB

pytestmark = pytest.mark.browser

PLOTS = {
    "induction": [
        Plot("stages", "gpt2-large"),
        Plot("spread"),
        Plot("curves", "lms", "LMs", {"gpt2-large": ["curve.tsv"]}),
    ],
    "connectives": [Plot("confusion", "refined")],
}
PLOT_COUNT = 5  # including the cost plot
PAPER_SYSTEM, REFINED_SYSTEM = (
    f"smollm3-3b, prompt sequence, method {method}, seed 1" for method in ("paper", "refined")
)
OFFLINE_FLAGS = (
    "disable-background-networking",
    "disable-component-update",
    "disable-sync",
    "no-first-run",
)


@pytest.fixture(scope="module")
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "disable-gpu", *OFFLINE_FLAGS, *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as driver:
        yield driver


@pytest.fixture(scope="module")
def full_run(tmp_path_factory):
    """All of DeScript, with two LMs, seven prompts and annotation tables."""
    return SyntheticRun(tmp_path_factory.mktemp("report") / "my run #1").write_report(PLOTS)


@pytest.fixture(scope="module")
def small_run(tmp_path_factory):
    """Three scenarios of the starter data, and no annotations."""
    scenarios = [("1", name) for name in ("brewing tea", "darning", "sowing")]
    run = SyntheticRun(tmp_path_factory.mktemp("report") / "demo", scenarios, is_annotated=False)
    return run.write_report({"induction": PLOTS["induction"][:1], "connectives": []}, "quickstart")


def open_page(browser, page, width=1280, media="screen"):
    device_metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", device_metrics)
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media})
    browser.get(page.as_uri() if isinstance(page, Path) else page)
    wait_until(
        browser, lambda: get_texts(browser, "#stages h4") and get_texts(browser, "#count")[0]
    )


def wait_until(browser, condition):
    WebDriverWait(browser, 20, poll_frequency=0.05).until(lambda _: condition())


def map_elements(browser, selector, expression):
    code = f"return [...document.querySelectorAll(arguments[0])].map(element => {expression})"
    return browser.execute_script(code, selector)


def get_texts(browser, selector):
    return [" ".join(text.split()) for text in map_elements(browser, selector, "element.innerText")]


def expand_details(browser):
    map_elements(browser, "details", "element.open = true")


def select_options(browser, **values):
    for name, value in values.items():
        sections = map_elements(browser, "#stages section", "element")
        Select(browser.find_element("id", name)).select_by_value(value)
        if name in ("scenario", "system", "sample") and f"{name}=" in browser.current_url:
            wait_until(
                browser,
                lambda previous=sections: (
                    map_elements(browser, "#stages section", "element") != previous
                ),
            )


def get_control_values(browser):
    return map_elements(browser, "select, input", "element.value")


def assert_self_contained(browser):
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert all(map_elements(browser, "figure > img", "element.naturalWidth > 0"))
    assert all(
        map_elements(browser, ".table", "element.querySelector('.files a').href.endsWith('.tsv')")
    )
    for url in map(urlparse, map_elements(browser, "a", "element.href")):
        assert Path(url2pathname(url.path)).is_file()
        assert url.fragment in ("", "top") or browser.find_element("id", url.fragment)


@pytest.mark.parametrize("run", ["full_run", "small_run"])
def test_page_is_self_contained_and_tables_link_to_tsv(browser, run, request):
    open_page(browser, request.getfixturevalue(run).html_path)
    assert_self_contained(browser)
    assert get_texts(browser, "[data-table=table4] .files")[0] == "table4.tsv · table4.tex"


def test_summary_names_papers_run_models_and_results(browser, full_run):
    open_page(browser, full_run.html_path)
    assert map_elements(browser, "#summary", "element.getBoundingClientRect().bottom")[0] < 800
    assert "my run #1" in get_texts(browser, "h1")[0]
    scripts, connectives = get_texts(browser, "#summary section")
    for phrase in ("Sancheti and Rudinger", "40 test scenarios in 8 folds", "roberta-large"):
        assert phrase in scripts
    assert re.search(r"refined takes BLEU from 37.0 as generated to 46.0,.* smollm3-3b", scripts)
    assert scripts.count("includes zero") == 1
    for phrase in ("Ko and Li", "gpt2-medium", "from 64% to 73% (organic, by replacement)"):
        assert phrase in connectives


def test_published_scores_have_separate_labeled_rows(browser, full_run):
    open_page(browser, full_run.html_path)
    rows = get_texts(browser, "[data-table=table3] tbody tr")
    assert rows[0].startswith("gpt2-large finetuned as generated 30.0 28.0 to 32.0")
    assert rows[1].startswith("published, GPT-2 large 31.4 SD 5.8")
    assert "published" in (full_run.root / "plots/stages_gpt2-large.svg").read_text()
    # The word `paper` refers only to the method.
    assert set(re.findall(r"\S*paper\S*", " ".join(get_texts(browser, "table")))) == {"paper"}


def test_lm_scores_appear_only_under_its_prompts(browser, full_run):
    open_page(browser, full_run.html_path)
    last_row = get_texts(browser, "[data-table=table3] tbody tr:last-child .number")
    assert last_row == ["46.0 44.0 to 48.0"] + [""] * 6


def test_paired_tests_show_p_values(browser, full_run):
    open_page(browser, full_run.html_path)
    expand_details(browser)
    assert (
        get_texts(browser, "[data-table=comparisons] td.number")[0] == "+1.0 -1.0 to +3.0 p = 0.034"
    )


def test_small_run_explains_missing_intervals_and_published_scores(browser, small_run):
    open_page(browser, small_run.html_path)
    expand_details(browser)
    (page_text,) = get_texts(browser, "main")
    assert "5 test scenarios or more, and this run has 3" in get_texts(browser, "#no-intervals")[0]
    assert "too few test scenarios for p-values" in page_text
    assert "DeScript" in get_texts(browser, "#no-published")[0]
    assert not re.search(r"SD 5\.8|Published BLEU|0\.743|84\.5 for|Bands are", page_text)
    assert "published" not in (small_run.root / "plots/stages_gpt2-large.svg").read_text()
    assert all("model-written" in warning for warning in get_texts(browser, "#summary .warning"))
    assert "82.6% of 2,235 validation sentences" in page_text
    assert "no annotations" in get_texts(browser, "#summary")[0]


def test_every_metric_is_defined(browser, full_run):
    open_page(browser, full_run.html_path)
    expand_details(browser)
    metrics = set(get_texts(browser, ".table:not([data-table=table3]) th.number"))
    self_explanatory_pattern = (
        r"Published: .*|.* after|p of .|.*'s .|Share|Out of|Scripts|Sentences|Examples|Texts"
    )
    undefined_metrics = {
        name
        for name in metrics - {*get_texts(browser, "dt")}
        if not re.match(self_explanatory_pattern, name)
    }
    assert undefined_metrics == {"Items", "Points", "Responses", "Jobs"}


def test_script_browser_marks_changed_but_not_shifted_events(browser, full_run):
    open_page(browser, full_run.html_path)
    select_options(browser, system=PAPER_SYSTEM, sample="2")
    assert get_texts(browser, "#stages h4") == [
        "generated",
        "relevant",
        "deduplicated",
        "reordered",
    ]
    assert get_texts(browser, "#stages [data-change]") == [
        "feed a llama Removed as irrelevant (probability of relevance 0.03).",
        "go in Removed as a repeat: it matches “go in” (edit distance 0).",
        "pay Moved from step 1: it should come before “leave” (probability 0.97).",
    ]
    assert get_texts(browser, "#final section")[1:] == [
        "Sample 2 go in choose wait pay leave",
        "Sample 3 No events.",
    ]
    assert not browser.find_element("id", "partial-order").is_displayed()
    select_options(browser, sample="1")
    assert get_texts(browser, "#stages p") == ["No event changed."] * 3


def test_novel_scenarios_are_grouped_and_flagged(browser, full_run):
    open_page(browser, full_run.html_path)
    assert map_elements(browser, "optgroup[label='Novel scenarios'] option", "element.value") == [
        NOVEL_SCENARIO
    ]
    assert not browser.find_element("id", "novel").is_displayed()
    select_options(browser, scenario=NOVEL_SCENARIO)
    assert browser.find_element("id", "novel").is_displayed()


def test_selection_survives_reload_link_and_back(browser, full_run, small_run):
    open_page(browser, full_run.html_path)
    select_options(
        browser, scenario=NOVEL_SCENARIO, system=PAPER_SYSTEM, sample="2", method="paper"
    )
    browser.find_element("id", "search").send_keys("dogs ")

    def get_view():
        return get_control_values(browser), get_texts(browser, "#final, #stages, #responses")

    expected, url = get_view(), browser.current_url
    assert expected[0] == [NOVEL_SCENARIO, PAPER_SYSTEM, "2", "all", "paper", "replaced", "dogs "]
    browser.refresh()
    wait_until(browser, lambda: get_view() == expected)
    open_page(browser, small_run.html_path)
    browser.back()
    wait_until(browser, lambda: get_view() == expected)
    browser.find_element("link text", "Scripts").click()
    select_options(browser, sample="1")
    browser.back()
    wait_until(browser, lambda: get_view() == expected)
    open_page(browser, small_run.html_path)
    open_page(browser, url)
    assert get_view() == expected


def test_unknown_query_values_show_first_script_with_warning(browser, full_run):
    open_page(browser, f"{full_run.html_path.as_uri()}?scenario=x&system=y&sample=9&outcome=z")
    assert get_control_values(browser)[:3] == ["baking a cake", REFINED_SYSTEM, "1"]
    assert get_texts(browser, "#unknown-scenario") == [
        "This run has no scenario “x”, so the page shows “baking a cake”."
    ]
    select_options(browser, scenario=NOVEL_SCENARIO)
    assert not browser.find_element("id", "unknown-scenario").is_displayed()


def test_selection_stage_lists_dropped_samples(browser, full_run):
    open_page(browser, full_run.html_path)
    assert get_texts(browser, "#stages section:last-child p")[-1] == (
        "Kept 3 of 5 samples. Dropped: 4 (copy of 1), 5 (ranked lower)."
    )


def test_undeclared_partial_order_is_ignored(browser, full_run):
    open_page(browser, full_run.html_path)
    assert browser.find_element("id", "partial-order").is_displayed()
    select_options(browser, system=PAPER_SYSTEM)
    assert not browser.find_element("id", "partial-order").is_displayed()


@pytest.mark.parametrize("element_id", ["stages", "responses"])
def test_back_restores_scroll_position_on_narrow_screen(browser, full_run, small_run, element_id):
    def get_offset():
        return map_elements(browser, f"#{element_id}", "element.getBoundingClientRect().top")[0]

    open_page(browser, full_run.html_path, width=400)
    expand_details(browser)
    select_options(browser, system=PAPER_SYSTEM, sample="2")
    map_elements(browser, f"#{element_id}", "element.scrollIntoView()")
    expected = get_offset()
    # An unload listener disables the back-forward cache, which would hide the reload.
    browser.execute_script("addEventListener('unload', () => {})")
    open_page(browser, small_run.html_path, width=400)
    browser.back()
    wait_until(
        browser, lambda: get_texts(browser, "#stages h4") and get_texts(browser, "#count")[0]
    )
    wait_until(browser, lambda: abs(get_offset() - expected) < 2)


def test_count_states_how_many_responses_are_shown(browser, full_run):
    open_page(browser, f"{full_run.html_path.as_uri()}?outcome=kept", media="print")
    assert get_texts(browser, "#count") == ["36 of 48 responses, of which the first 20 are shown"]
    assert len(get_texts(browser, "#responses li")) == 20


def test_search_reports_matches_hidden_by_filters(browser, full_run):
    open_page(browser, full_run.html_path)
    browser.find_element("id", "search").send_keys("moon")
    assert get_texts(browser, "#count") == [
        "0 of 48 responses. The filters hide 4 more with these words."
    ]


@pytest.mark.parametrize(
    ("query", "count"),
    [("PETS", 4), (" a  cat. ", 4), ("even though", 4), ("moon", 4), ("cat dogs", 4), ("owl", 0)],
)
def test_search_covers_prompt_and_both_versions(browser, full_run, query, count):
    open_page(browser, f"{full_run.html_path.as_uri()}?outcome=all")
    browser.find_element("id", "search").send_keys(query)
    assert get_texts(browser, "#count") == [f"{count} of 48 responses"]
    assert len(get_texts(browser, "#responses li")) == count


def test_sentence_browser_shows_replacements_and_evidence(browser, full_run):
    open_page(browser, full_run.html_path)
    select_options(browser, generator="organic", method="refined")
    assert get_texts(browser, "del, ins") == ["so", "even though", "As soon as", "When"]
    assert get_texts(browser, "#responses li")[0].endswith("and “even though” 80%.")
    assert "probability" in get_texts(browser, "#evidence-legend")[0]
    select_options(browser, outcome="resampled")
    assert get_texts(browser, "del, ins") == [
        "I swim if the moon is loud.",
        "I swim when it is warm.",
    ]
    select_options(browser, generator="all", method="all", outcome="all")
    browser.find_element("id", "more").click()
    assert len(get_texts(browser, "#responses li")) == 40


def test_markup_in_text_is_escaped(browser, full_run):
    open_page(browser, f"{full_run.html_path.as_uri()}?outcome=kept")
    expand_details(browser)
    for selector in ("#final", "#stages", "#responses", ".probe", "[data-table=method_audit]"):
        assert INJECTION_TEXT in get_texts(browser, selector)[0]
    assert (browser.title, len(get_texts(browser, "img"))) == (
        "my run #1: sif report",
        PLOT_COUNT + 1,
    )
    wait_until(
        browser, lambda: all(map_elements(browser, "#partial-order img", "element.naturalWidth"))
    )


def test_print_layout_has_no_overflow(browser, full_run):
    open_page(browser, full_run.html_path, width=700, media="print")  # A4 width minus margins
    open_states = map_elements(browser, "details", "element.open")
    browser.execute_script("dispatchEvent(new Event('beforeprint'))")
    assert all(map_elements(browser, "details", "element.open"))
    wait_until(
        browser,
        lambda: map_elements(browser, "#partial-order img", "element.naturalWidth")[0] > 1000,
    )
    assert max(map_elements(browser, "table, img", "element.getBoundingClientRect().right")) <= 700
    assert not browser.find_element("tag name", "nav").is_displayed()
    browser.execute_script("dispatchEvent(new Event('afterprint'))")
    assert map_elements(browser, "details", "element.open") == open_states


def test_narrow_screen_has_readable_plots_and_no_horizontal_scroll(browser, full_run):
    open_page(browser, full_run.html_path, width=400)
    expand_details(browser)
    assert map_elements(browser, "html", "element.scrollWidth - element.clientWidth") == [0]
    assert min(map_elements(browser, ".figures img", "element.width / element.naturalWidth")) >= 1


def test_cost_table_separates_startup(browser, full_run):
    open_page(browser, full_run.html_path)
    expand_details(browser)
    rows = get_texts(browser, "[data-table=cost] tbody tr")
    assert rows == ["finetune 2 15.0 1.0 3,000", "corpus 1 0.1 30", "folds 1 0.0"]


def test_workflow_page_shows_selected_scripts(browser, study):
    open_page(browser, study.results / "report.html")
    assert_self_contained(browser)
    (scenario, system, *_) = get_control_values(browser)
    assert system == "tiny, prompt direct, method refined, seed 1"
    rows = study.read_table(f"{JOB}/refined/selected.tsv")
    events = [row["event"] for row in rows if row["scenario"] == scenario and row["event"]]
    assert get_texts(browser, "#final li") == events


def test_plots_are_column_width_pdfs_with_embedded_fonts(full_run):
    pdfs = [path.read_bytes() for path in (full_run.root / "plots").glob("*.pdf")]
    assert len(pdfs) == PLOT_COUNT
    for pdf in pdfs:
        assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) / 72 == pytest.approx(3.03)
        assert b"/FontFile2" in pdf
        assert b"/Type3" not in pdf
    # The LM's name is in the caption, not in a plot title.
    assert "gpt2" not in (full_run.root / "plots/stages_gpt2-large.svg").read_text()
