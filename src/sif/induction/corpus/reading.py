"""Reading a corpus: DeScript, OMICS or SMILE XML, or a script table, as a file or directory."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from xml.parsers import expat

from sif.errors import SifError
from sif.induction.script import (
    Script,
    check_limits,
    group_by_scenario,
    normalize_scenario,
    read_scripts,
)
from sif.io.columns import IDENTITY_MAPPING, ColumnMapping, MissingColumnsError
from sif.io.files import StrPath, find_input_files, get_format_suffix, open_bytes
from sif.io.tables import DELIMITED_SUFFIXES, TABLE_SUFFIXES, TableSource, TableText

log = logging.getLogger(__name__)

# DeScript has two pilot files with misspelled names, and a duplicate of each among the later files.
SPELLING_CORRECTIONS = {
    "fyling in an airplane": "flying in an airplane",
    "washing ones hair": "washing one's hair",
}
# Matches `.pilot` in "baking a cake.pilot.xml", but nothing in "st. louis" or "web 2.0".
VERSION_SUFFIX = re.compile(r"(?:(?<![0-9])\.[^\s.]+|\.[^\W0-9][^\s.]*)[^\s]*$")
DESCRIPT_VERSIONS = {"", ".pilot", ".new"}


def list_corpus_files(path: StrPath) -> list[Path]:
    """Return `[path]` for a file, or a directory's XML files and tables."""
    files = find_input_files(path, (".xml", *TABLE_SUFFIXES))
    if files == [Path(path)]:
        return files
    # DeScript's paraphrase sets repeat its scripts in another form.
    files = [file for file in files if "gold_paraphrase_sets" not in file.relative_to(path).parts]
    return [file for file in files if not _is_duplicate_file(file)] or files


def read_corpus(
    path: TableSource, column_mapping: ColumnMapping = IDENTITY_MAPPING
) -> list[Script]:
    """Return the non-empty scripts, sorted by scenario."""
    if isinstance(path, TableText):
        scripts = read_scripts(path, column_mapping=column_mapping)
    else:
        scripts = list(_read_files(list_corpus_files(path), column_mapping))
    scripts_by_scenario = group_by_scenario(script for script in scripts if script.events)
    if not scripts_by_scenario:
        raise SifError(f"The corpus {path} contains no script with an event.")
    corpus = [
        script
        for scenario in sorted(scripts_by_scenario)
        for script in _assign_unique_samples(scripts_by_scenario[scenario])
    ]
    if empty_count := len(scripts) - len(corpus):
        log.warning("Skipped %d scripts that have no event.", empty_count)
    event_count = sum(len(script.events) for script in corpus)
    log.info(
        "Corpus: %d scenarios, %d scripts, %d events.",
        len(scripts_by_scenario),
        len(corpus),
        event_count,
    )
    return corpus


def _read_files(files: list[Path], column_mapping: ColumnMapping) -> Iterator[Script]:
    """Skip unrelated tables in a directory, such as a list of folds next to the XML files."""
    xml_files = list(filter(_is_xml, files))
    _warn_about_merged_files(xml_files)
    for file in files:
        try:
            yield from (
                _read_xml(file)
                if _is_xml(file)
                else read_scripts(file, column_mapping=column_mapping)
            )
        except MissingColumnsError as error:
            if len(files) == 1 or (not xml_files and get_format_suffix(file) in DELIMITED_SUFFIXES):
                raise
            log.warning("Left out of the corpus: %s", error)


def _parse_file_name(file: Path) -> tuple[str, str]:
    name = file.name.lower().removesuffix(".gz").removesuffix(".xml").replace("_", " ")
    scenario = VERSION_SUFFIX.sub("", name)
    return normalize_scenario(scenario), name.removeprefix(scenario)


def _warn_about_merged_files(xml_files: list[Path]) -> None:
    first_file_by_scenario: dict[str, Path] = {}
    for file in xml_files:
        scenario, version = _parse_file_name(file)
        if (
            version not in DESCRIPT_VERSIONS
            and first_file_by_scenario.setdefault(scenario, file) != file
        ):
            log.warning(
                "%s and %s are both read as %r. To separate them, put a space after the dot.",
                *(first_file_by_scenario[scenario].name, file.name, scenario),
            )


def _assign_unique_samples(scripts: list[Script]) -> Iterator[Script]:
    """Keep the sample names if they are unique, or else number the scripts."""
    are_unique = len({script.sample for script in scripts}) == len(scripts)
    for number, script in enumerate(scripts, 1):
        yield Script(script.scenario, script.sample if are_unique else str(number), script.events)


def _is_xml(file: Path) -> bool:
    return get_format_suffix(file) == ".xml"


def _is_duplicate_file(file: Path) -> bool:
    return file.name in {f"{name}.new.xml" for name in SPELLING_CORRECTIONS}


def _read_xml(file: Path) -> list[Script]:
    """Read events in document order, since DeScript's `id` and `slot` values have gaps."""
    name, _ = _parse_file_name(file)
    scripts: list[list[str]] = []
    parser = expat.ParserCreate()  # unlike ElementTree, it reports line numbers

    def read_element(tag: str, attributes: dict[str, str]) -> None:
        location = f"{file}, line {parser.CurrentLineNumber}"
        if tag == "script":
            scripts.append([])
        elif tag == "item":
            event = attributes.get("original", attributes.get("text"))
            if event is None or not scripts:
                raise SifError(
                    f'{location}: write an event as <item text="..."/> inside a <script>.'
                )
            if event := event.strip():
                scripts[-1].append(event)
                check_limits(scripts[-1], location)

    parser.StartElementHandler = read_element
    try:
        with open_bytes(file) as content:
            parser.Parse(content.read(), True)
    except expat.ExpatError as error:
        raise SifError(
            f"{file}, line {error.lineno}: broken XML ({expat.ErrorString(error.code)}). "
            'Close each tag, and write & as &amp;, < as &lt; and " as &quot;.'
        ) from None
    if not scripts:
        raise SifError(f"{file}, line 1: no <script> element. Move the file out of the corpus.")
    scenario = SPELLING_CORRECTIONS.get(name, name)
    return [
        Script(scenario, str(number), tuple(events)) for number, events in enumerate(scripts, 1)
    ]
