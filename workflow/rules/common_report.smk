from sif.connectives.report import spec as connective_report_spec
from sif.induction.report import spec as induction_report_spec
from sif.report.page_spec import PageSpec
from sif.runs.edits import find_edited_tables

SECTIONS = {
    "induction": induction_report_spec.declare_section(
        settings,
        run_directory.root,
        experiments=EXPERIMENTS,
        novel_experiments=NOVEL_EXPERIMENTS,
        probe_paths=PROBES.paths,
        downloads=rules.paper_tables.output,
        sheet_key=rules.script_sheets.output.key,
    ),
    "connectives": connective_report_spec.declare_section(settings, run_directory.root, PREDICTORS),
}
RUN_PAGE = PageSpec("report", run_directory.root, [SECTIONS[name] for name in settings.studies])
STUDY_PAGES = {
    "induction": PageSpec("induction_report", Path(INDUCTION), [SECTIONS["induction"]]),
    "connectives": PageSpec("connective_report", Path(CONNECTIVES), [SECTIONS["connectives"]]),
}
PAGES = [RUN_PAGE, *STUDY_PAGES.values()]


def get_report_pages():
    """The run's page, and each single study's page that exists, so that none becomes stale."""
    study_paths = (STUDY_PAGES[name].html_path for name in settings.studies)
    return [RUN_PAGE.html_path, *filter(Path.exists, study_paths)]
