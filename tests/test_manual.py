"""The README and the manual run as they stand, and what they name exists.

A page's blocks run in order, in a folder that holds the FILES.

    python      is executed.
    sh          `gapsmooth` is executed, a long study with 2 replicates; r_compat/live runs `r-check`. Of
                commands that install, test or benchmark, we check only that what they name exists.
    toml        with title="NAME" is saved under that name; without, it is part of a plan and is only parsed.
    r, py       is executed by r_compat/live, and is allowed only on the pages in NEEDS_R.
    text, json  is output or a formula, as is a block with no label, unless it starts with `gapsmooth`.
"""

import contextlib
import importlib.util
import os
import pkgutil
import re
import runpy
import shlex
import tomllib
from fnmatch import filter as matching
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt

import gapsmooth as gs
from gapsmooth import cli
from gapsmooth.cli.study import read_traits
from gapsmooth.studies.auditing.traits import read_restriction
from gapsmooth.studies.builtin.catalogue import find_plan

ROOT = Path(__file__).parents[1]
MANUAL = ROOT / "vignettes"
PAGES = [ROOT / "README.md", *sorted(MANUAL.rglob("*.md"))]
FILES = {f"{name}.csv": name for name in gs.datasets.catalogue().index} | {"air.csv": "airquality"}
NEEDS_R = {"coming-from-r.md": {"r", "py"}, "comparing-methods.md": {"r"}, "release.md": {"r"}}
SHELLS = {"sh", "bash"}
OUTSIDE_PROGRAMS = {"apt-get", "cd", "conda", "export", "git", "micromamba", "source"}
QUICK_REPLICATES = 10
COMMANDS = typer.main.get_command(cli.app)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def text_of(page):
    return page.read_text(encoding="utf-8")


def tokens(page):
    return MarkdownIt("js-default").parse(text_of(page))


def blocks(page):
    found = [token for token in tokens(page) if token.type in ("fence", "code_block")]
    for block in found:
        block.info, _, title = block.info.partition(" title=")
        block.meta["title"] = title.strip('"')
        block.info = block.info or ("sh" if block.content.startswith("gapsmooth ") else "text")
    return found


def spans(page):
    return [child for token in tokens(page) for child in token.children or ()]


def inline_code(page):
    return [span.content for span in spans(page) if span.type == "code_inline"]


def commands(script):
    """Each command's words, without leading VARIABLE=value, and the file that `>` sends its output to."""
    for line in script.replace("\\\n", " ").splitlines():
        for command in line.split(" && "):
            words = shlex.split(command, comments=True)
            while words and re.match(r"\w+=", words[0]):
                del words[0]
            if words:
                yield (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)


def parsed_options(words):
    """Raises for an unknown command or option, a bad value or a missing argument."""
    name, *arguments = cli._with_repeated_flags(words[1:], COMMANDS)
    return COMMANDS.commands[name].make_context(name, arguments).params


def shortened(words):
    if words[1] != "study" or "--help" in words:
        return words
    options = parsed_options(words)
    runs_no_study = options["list_choices"] or options["draw"] is not None or words[2].endswith(".jsonl")
    if runs_no_study or 0 < (options["replicates"] or 0) <= QUICK_REPLICATES:
        return words
    return [*words, "--replicates=2", "--jobs=1"]


def check_names(words):
    match words:
        case ["gapsmooth", *_, "--help"]:
            assert set(words[1:-1]) <= set(COMMANDS.commands)
        case ["gapsmooth", "study", name, *_] if name == "audit" or name.endswith(".jsonl"):
            read_restriction(read_traits(parsed_options(words)["only"] or []))
        case ["gapsmooth", "study", *_]:
            options = parsed_options(words)
            plan = find_plan(options["name"])
            for kind, offered in (
                ("scenario", plan.scenarios),
                ("method", {**plan.methods, **plan.optional}),
            ):
                for pattern in filter(None, ",".join(options[kind] or ()).split(",")):
                    assert matching(offered, pattern), f"no {kind} {pattern}"
        case ["gapsmooth", *_]:
            parsed_options(words)
        case ["pip", "install", *arguments] | ["python" | "python3", "-m", "pip", "install", *arguments]:
            extras = tomllib.loads(text_of(ROOT / "pyproject.toml"))["project"]["optional-dependencies"]
            for named in re.findall(r"\[(.+?)]", " ".join(arguments)):
                assert set(named.split(",")) <= set(extras)
        case ["python" | "python3", "run.py", task, *_]:
            assert task in runpy.run_path(str(ROOT / "run.py"))["TASKS"]
        case ["python" | "python3", "-m", module, *arguments]:
            spec = importlib.util.find_spec(module)
            assert spec, f"no module {module}"
            check_options(Path(spec.origin), arguments)
        case ["python" | "python3" | "Rscript", script, *arguments]:
            check_options(ROOT / script, arguments)
            assert not arguments or arguments[0] in text_of(ROOT / script), f"{script} has no {arguments[0]}"
        case [program, *_]:
            assert program in OUTSIDE_PROGRAMS, f"no rule for checking {program}"


def check_options(source, arguments):
    code = text_of(source)
    for option in matching(arguments, "--*"):
        assert f'"{option.partition("=")[0]}"' in code, f"{source.name} has no {option}"


def run_command(words, output):
    with contextlib.ExitStack() as stack:
        if output:
            stack.enter_context(contextlib.redirect_stdout(stack.enter_context(Path(output).open("w"))))
        with pytest.raises(SystemExit) as ending:
            cli.main(words[1:])
    assert not ending.value.code, shlex.join(words)


@each_page
def test_every_block_runs(page, tmp_path, monkeypatch, request):
    if any(block.info == "python" and "GAPSMOOTH_DATA" in block.content for block in blocks(page)):
        monkeypatch.setenv("GAPSMOOTH_DATA", os.fspath(request.getfixturevalue("data_folder").resolve()))
    monkeypatch.chdir(tmp_path)
    for file, name in FILES.items():
        gs.datasets.load(name).to_csv(file, index=False)
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        if "from pygam import" in block.content and not importlib.util.find_spec("pygam"):
            continue  # It needs a Python before 3.15.
        if block.info == "python":
            # Padded, so that a traceback gives the page's own line numbers.
            exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), namespace)
        elif block.info == "toml" and tomllib.loads(block.content) and block.meta["title"]:
            Path(block.meta["title"]).write_text(block.content, encoding="utf-8")
        elif block.info in SHELLS:
            for words, output in commands(block.content):
                if words[0] == "gapsmooth" and words[1] != "r-check":
                    run_command(shortened(words), output)


@each_page
def test_no_code_escapes_by_its_label(page):
    for block in blocks(page):
        where = f"the block on line {block.map[0] + 1}"
        known = {"python", "text", "json", "toml", *SHELLS, *NEEDS_R.get(page.name, ())}
        assert block.info in known, f"nothing runs {where}"
        if block.info == "text":
            assert not re.search(r"^(gapsmooth|python|pip|import) |\bgs\.\w+\(", block.content, re.M), where


@each_page
def test_commands_name_things_that_exist(page):
    scripts = [block.content for block in blocks(page) if block.info in SHELLS]
    # A command in a sentence or a table counts too, unless it stops short or has a PLACEHOLDER.
    whole = r"(gapsmooth study|python -m|python \S+\.py) (?!.*\b[A-Z]{3,}\b).+"
    scripts += [code for code in inline_code(page) if re.fullmatch(whole, code)]
    for words, _ in commands("\n".join(scripts)):
        check_names(words)


@pytest.mark.parametrize(
    "command",
    [
        "gapsmooth study absent",
        "gapsmooth study dgh2025 --scenario Y1 Y9",
        "gapsmooth study dgh2025 --method absent",
        "gapsmooth r-check --absent",
        "pip install .[files,absent]",
        "python run.py absent",
        "python -m tests.benchmarks.absent",
        "python -m tests.benchmarks.forest --absent",
        "Rscript absent.R",
        "absent",
    ],
)
def test_a_command_that_names_something_absent_is_caught(command):
    with pytest.raises(Exception, match=r"absent|Y9"):
        check_names(command.split())


def anchors(page):
    parsed = tokens(page)
    titles = [parsed[i + 1].content for i, token in enumerate(parsed) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_links_resolve(page):
    broken = []
    for span in spans(page):
        link = span.attrs.get("href") or span.attrs.get("src")
        if link and "://" not in link:
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(link)
    assert not broken


def test_the_navigation_lists_every_page():
    listed = re.findall(r"\S+\.md$", text_of(ROOT / "mkdocs.yml"), re.M)
    assert {MANUAL / name for name in listed} == set(PAGES[1:])


def test_the_methods_page_names_real_code_and_tests():
    named = inline_code(MANUAL / "methods.md")
    tests = [code.split("::") for code in named if "::" in code]
    objects = matching(named, "gapsmooth.*")
    assert tests and objects
    assert not [name for path, name in tests if f"def {name}(" not in text_of(ROOT / path)]
    for name in objects:
        pkgutil.resolve_name(name)


def test_the_reference_lists_every_public_name():
    listed = set(re.findall(r"^::: (\S+)", text_of(MANUAL / "reference.md"), re.M))
    modules = {module.__name__: module for module in (gs, gs.datasets, gs.r, gs.studies)}
    public = {f"{prefix}.{name}" for prefix, module in modules.items() for name in module.__all__}
    assert public - set(modules) - listed <= {"gapsmooth.studies.simulate"}


def test_the_command_line_page_has_every_command_and_option():
    written = " ".join(inline_code(MANUAL / "command-line.md")).split()
    for name, command in COMMANDS.commands.items():
        assert name in written
        for option in command.params:
            flags = matching([*option.opts, *option.secondary_opts], "--*")
            assert not flags or set(flags) & set(written), f"{name} {flags}"
