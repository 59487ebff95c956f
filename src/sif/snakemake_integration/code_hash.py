"""Hashing a rule's source code, so that an edit reruns only the rules that use it."""

import ast
import hashlib
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from sif.bundle import PACKAGE, ROOT

SCRIPTS = ROOT / "workflow" / "scripts"
# Parsing only these statements takes a tenth of the time of whole files.
IMPORT_STATEMENT = re.compile(
    r"^[ \t]*((?:lazy )?(?:from [\w.]+ )?import (?:\([^)]*\)|[\w., ]+))", re.MULTILINE
)
OPAQUE_MODULES = {
    PACKAGE / "snakemake_integration" / "job_runner.py",  # it imports both studies' configs
    PACKAGE / "induction" / "methods.py",  # a rule names the stages that it applies
}
"""These modules are hashed, but their imports are not followed."""


def get_code_hash(script_name: str, *functions: Callable[..., Any]) -> str:
    """Hash a script, the modules of `functions`, and their transitive imports.

    Imports are followed within `sif`, a function's own package and the working directory.
    """
    pending = {(SCRIPTS / f"{script_name}.py", ""), *map(_locate_module, functions)}
    visited: set[tuple[Path, str]] = set()
    while pending:
        visited |= pending
        pending = {module for entry in pending for module in _list_imports(*entry)} - visited
    digests = sorted(_hash_file(path) for path, _ in visited)
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


def _locate_module(function: Callable[..., Any]) -> tuple[Path, str]:
    """The file that defines `function`, and the name of its package."""
    function = getattr(function, "func", function)  # a `functools.partial`
    module = sys.modules[inspect.unwrap(function).__module__]
    return Path(inspect.getfile(module)), module.__package__ or ""


@cache
def _hash_file(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


@cache
def _list_imports(path: Path, package: str) -> list[tuple[Path, str]]:
    if path in OPAQUE_MODULES or path.suffix != ".py":
        return []
    roots = {PACKAGE.name: PACKAGE.parent}
    if package:
        roots[package.partition(".")[0]] = path.parents[package.count(".") + 1]
    return [
        module
        for name in _parse_imported_names(path, package)
        for module in _find_modules(name, roots.get(name.partition(".")[0], Path.cwd()))
    ]


def _parse_imported_names(path: Path, package: str) -> Iterator[str]:
    for statement in IMPORT_STATEMENT.findall(path.read_text("utf-8")):
        try:
            (node,) = ast.parse(statement).body
        except SyntaxError:  # a line of a docstring that starts with "import"
            continue
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@cache
def _find_modules(name: str, root: Path) -> list[tuple[Path, str]]:
    """The files under `root` that importing `name` runs, each with its package."""
    parts = name.split(".")
    prefixes = (root.joinpath(*parts[:depth]) for depth in range(1, len(parts) + 1))
    paths = (
        path for prefix in prefixes for path in (prefix / "__init__.py", prefix.with_suffix(".py"))
    )
    return [
        (path, ".".join(path.parent.relative_to(root).parts)) for path in paths if path.exists()
    ]
