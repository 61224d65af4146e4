"""`gapless study --suite`: score methods on a published benchmark, beside its published figures."""

from typing import Any

from gapless.base.errors import InputError
from gapless.base.run import Run
from gapless.base.version import VERSION
from gapless.cli.options.study import StudyOptions
from gapless.cli.study_plan import Contender, contenders
from gapless.cli.study_runs import file_name, finished, results_folder, write_results
from gapless.evaluation.experiments.datasets import about_table
from gapless.evaluation.study.cache import key_of
from gapless.evaluation.study.trials import Scores
from gapless.evaluation.suites import find_suite
from gapless.evaluation.suites.data import data_folder, load
from gapless.evaluation.suites.suite import Case, Suite
from gapless.evaluation.suites.trials import SuiteTrial
from gapless.project.study import Study
from gapless.report.study.suites import Entry, Result, suite_files, suite_summary

TIMEOUT = 86_400  # seconds. A published network may need hours on a CPU.


def run_suites(study: Study, options: StudyOptions) -> None:
    suites = list(map(find_suite, study.suite))
    if len(suites) > 1 and options.output:
        raise InputError("--output takes the results of one suite; leave it out, and each gets a folder in runs")
    if unused := [key for key in Study.FIXED_BY_A_SUITE if key in study.model_fields_set]:
        print(f"A suite has its own data, gaps and splits, so these keys do not apply: {', '.join(unused)}.")
    for suite, entrants in [(suite, _entrants(study, suite)) for suite in suites]:
        _run(suite, entrants, study, options)


def _entrants(study: Study, suite: Suite) -> dict[str, Contender]:
    items = study.imputers["tables"]
    return contenders(study, [*items, *[suite.plain] * (suite.plain not in items)], suite.predicts)


def _run(suite: Suite, entrants: dict[str, Contender], study: Study, options: StudyOptions) -> None:
    validation = study.score_on == "validation"
    folder = results_folder(suite.name + "-validation" * validation, options)
    tables, planned = load(suite, data_folder(study.data)), []
    for seed in study.seeds if "seeds" in study.model_fields_set else suite.seeds:
        run = Run(seed, study.device, study.effort, loss=suite.loss)
        for case in suite.cases(tables, seed, validation):
            for method, each in entrants.items():
                entrant = each.entrant and each.entrant.for_data(_about(case))
                trial = SuiteTrial(case, method, entrant, run, validation, study.draws or 0, study.keep_fills)
                planned.append((key_of(trial, suite.digest, each.own_code), trial))
    one_table = len({trial.case.name for _, trial in planned}) == 1
    done = finished(dict(planned), study.timeout or TIMEOUT, options, one_table and not options.jobs)
    entries = [
        _entry(suite, study, [(trial, done[key]) for key, trial in planned if trial.method == method])
        for method in entrants
    ]
    files = suite_files(suite, entries, validation)
    for entry in entries if not validation else ():
        if not entry.failure:
            files[f"{suite.name}.{file_name(entry.method)}.json"] = entry.as_json()
    kept = {
        f"{trial.case.name}/seed-{trial.run.seed}/{file_name(trial.method)}": key
        for key, trial in planned
        if trial.keep_fills
    }
    write_results(folder, files, kept, [])
    print(suite_summary(suite, entries, validation), f"Wrote {folder}; begin with report.md.", sep="\n\n")


def _about(case: Case) -> dict[str, Any]:
    split = case.holed[0]
    assert split.roles
    return about_table(split.test, split.roles) | {"classes": [] if split.targets is None else ["a", "b"]}


def _entry(suite: Suite, study: Study, trials: list[tuple[SuiteTrial, Scores]]) -> Entry:
    first = trials[0][0]
    return Entry(
        suite=suite.name,
        version=suite.version,
        method=first.method,
        definition=first.entrant.method if first.entrant else first.method,
        settings=dict(first.entrant.settings) if first.entrant else {},
        effort=study.effort,
        gapless=VERSION,
        failure=next((f"on {trial.case.name}, {each.failure}" for trial, each in trials if each.failure), None),
        results=[Result(table=trial.case.name, seed=trial.run.seed, scores=each.values) for trial, each in trials],
        curve=trials[0][1].curve,
    )
