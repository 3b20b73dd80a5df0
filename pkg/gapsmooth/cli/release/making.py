"""The steps of a release, in order."""

import json
from dataclasses import replace as changed
from pathlib import Path
from typing import Any

from gapsmooth.cli.release.folder import RECORD, checksum, checksums, new_folder
from gapsmooth.cli.release.microdata import write_microdata
from gapsmooth.cli.release.plan import read_plan
from gapsmooth.cli.release.report import METHOD, margins, overview, sections
from gapsmooth.cli.release.schema import within
from gapsmooth.cli.release.survey import Survey
from gapsmooth.cli.release.tables import Result, make_table
from gapsmooth.data.files import check_output
from gapsmooth.data.files.delimited_writing import write_text
from gapsmooth.data.files.source import library
from gapsmooth.errors import cautions_so_far
from gapsmooth.report.page import render_page, versions
from gapsmooth.report.summary import Summary
from gapsmooth.runtime.progress import track


def make_release(path: Path, out: Path, replace: bool, n_jobs: int | None) -> Summary:
    plan, text = read_plan(path)
    library("openpyxl")
    with new_folder(out, [path, *plan.inputs], replace) as folder:
        check_output(folder / f"completed.{plan.output.format}")
        with within(str(path)):
            survey = Survey(plan)
        inputs = {file.name: checksum(file) for file in plan.inputs}
        fits = survey.impute(n_jobs)
        results = _write_tables(survey, fits, folder)
        rules = write_microdata(survey, fits, folder)
        items = margins(fits)
        write_text(items.reset_index(), folder / "items.csv", ",")
        summary = overview(survey, fits, results, rules)
        settings = {"Command": "gapsmooth release plan.toml", "Seed": plan.seed}
        settings |= {name: f"SHA-256 {digest}" for name, digest in inputs.items()}
        page = render_page(plan.title, sections(summary, items, fits, results, rules), METHOD, settings)
        record = {
            "title": plan.title,
            "inputs": inputs,
            "versions": versions(),
            "cautions": cautions_so_far(),
        }
        for name, content in {"report.html": page, "plan.toml": text}.items():
            (folder / name).write_text(content, encoding="utf-8", newline="\n")
        (folder / RECORD).write_text(json.dumps(record | {"files": checksums(folder)}, indent=2) + "\n")
    return changed(summary, title=plan.title, facts={**summary.facts, "Report": str(out / "report.html")})


def check_plan(path: Path) -> Summary:
    plan, _ = read_plan(path)
    with within(str(path)):
        survey = Survey(plan)
    facts = {
        "Design": repr(survey.design),
        "To impute": ", ".join(survey.imputed),
        "To release": ", ".join(survey.released),
        "Tables": ", ".join(table.name for table in plan.tables) or "none",
    }
    return Summary(f"{plan.title}: the plan fits its file", facts)


def _write_tables(survey: Survey, fits: Any, folder: Path) -> list[Result]:
    from gapsmooth.cli.release.workbook import write_tables

    tables, results = survey.plan.tables, []
    for table in track(tables, len(tables), "Tables"):
        with within(f"table {table.name!r}"):
            results.append(make_table(table, survey, fits))
        (folder / "tables").mkdir(exist_ok=True)
        write_text(results[-1].flat(), folder / "tables" / f"{table.name}.csv", ",")
    if results:
        write_tables(survey.plan.title, results, folder / "tables.xlsx")
    return results
