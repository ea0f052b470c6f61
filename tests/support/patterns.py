"""Finds the regular expressions in the source, and how each one is applied."""

import ast
import re
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from pygments.lexers.javascript import TypeScriptLexer
from pygments.token import String

ROOT = Path(__file__).parents[2]
SCRIPTS = ("client-js/src/**/*.ts", "*/static/**/*.js")
ANCHORED = ("match", "fullmatch")
SCANNING = ("search", "findall", "finditer", "sub", "subn", "split")


@dataclass(frozen=True)
class Use:
    path: str
    pattern: re.Pattern
    # "match", "fullmatch", or "search" for every method that tries each position.
    method: str
    # Of a script's pattern: its source and flags, as they are written.
    literal: tuple[str, str] | None = None


def python_files():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    for package in (*settings["tool"]["importlinter"]["root_packages"], "cachemeter_client"):
        folder = Path(import_module(package).__path__[0])
        yield from ((folder.parent, path) for path in sorted(folder.rglob("*.py")))


def method_calls(tree):
    """Each `receiver.method(...)` whose method is one of `re`'s, with the receiver's last name."""
    for node in ast.walk(tree):
        is_method_call = isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
        if is_method_call and node.func.attr in (*ANCHORED, *SCANNING, "compile"):
            receiver = ast.unparse(node.func.value).rpartition(".")[2]
            yield receiver, "search" if node.func.attr in SCANNING else node.func.attr, node


def compiled_in(value):
    if isinstance(value, re.Pattern):
        yield value
    elif isinstance(value, dict):
        yield from compiled_in(list(value.items()))
    elif isinstance(value, list | tuple | set | frozenset):
        for member in value:
            yield from compiled_in(member)


def constants_of(tree, module):
    """The compiled patterns that a module assigns to a name, alone or in a table."""
    for statement in tree.body:
        for node in ast.walk(statement) if isinstance(statement, ast.Assign | ast.AnnAssign) else ():
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                for pattern in compiled_in(getattr(module, node.id, None)):
                    yield node.id, pattern


def literals_of(tree):
    for receiver, method, call in method_calls(tree):
        if receiver == "re" and isinstance(call.args[0], ast.Constant):
            flags = 0
            for name in re.findall(r"\bre\.([A-Z]+)\b", ast.unparse(call)):
                flags |= re.RegexFlag[name]
            yield re.compile(call.args[0].value, flags), method


def raw_strings_of(tree, source):
    """Tables hold their patterns as raw strings."""
    lines = source.encode().splitlines()
    for node in ast.walk(tree):
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
        if is_text and lines[node.lineno - 1].startswith((b'r"', b"r'"), node.col_offset):
            try:
                yield re.compile(node.value)
            except re.error:
                continue  # a replacement, such as \1


def python_uses():
    files = []
    methods = defaultdict(set)
    for root, path in python_files():
        source = path.read_text()
        if re.search(r"""\bre\b|\br["']|[A-Z]\.(search|find|sub|split|match|fullmatch)""", source):
            tree = ast.parse(source)
            files.append((root, path, source, tree))
            for receiver, method, _ in method_calls(tree):
                methods[receiver].add(method)

    for root, path, source, tree in files:
        name = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
        found = defaultdict(set)
        if "re.compile(" in source:
            for constant, pattern in constants_of(tree, import_module(name)):
                found[pattern] |= methods[constant] or {"search"}
        for pattern, method in literals_of(tree):
            if method != "compile" or pattern not in found:
                found[pattern].add(method.replace("compile", "search"))
        known = {pattern.pattern for pattern in found}
        for pattern in raw_strings_of(tree, source):
            if pattern.pattern not in known:
                found[pattern].add("search")
        for pattern, its_methods in found.items():
            yield from (Use(path.relative_to(ROOT).as_posix(), pattern, method) for method in sorted(its_methods))


def script_uses():
    """Each is also spelled for Python, whose parser is needed to make its pumps."""
    for path in sorted(path for files in SCRIPTS for path in ROOT.glob(files)):
        for kind, literal in TypeScriptLexer().get_tokens(path.read_text()):
            if kind is String.Regex:
                written, _, flags = literal[1:].rpartition("/")
                source = re.sub(r"\(\?<(?=\w)", "(?P<", written)
                source = re.sub(r"\\p\{\w+\}", r"\\w", source)
                pattern = re.compile(source, re.ASCII | (re.IGNORECASE if "i" in flags else 0))
                yield Use(path.relative_to(ROOT).as_posix(), pattern, "search", (written, flags))


def catalog_patterns(providers):
    clauses = [model.match for provider in providers for model in provider.models]
    while clauses:
        clause = clauses.pop()
        clauses += [*getattr(clause, "or_", ()), *getattr(clause, "and_", ())]
        if hasattr(clause, "regex"):
            yield clause.regex
