import subprocess
from pathlib import Path

import yaml

from gapless.project.checks import check_params
from gapless.project.params import Params
from tests.conftest import people, refused
from tests.test_pipeline import Project


def test_without_data_it_is_the_benchmark_on_the_installed_release(gapless):
    assert gapless("init", "study")[0] == 0
    check_params(params := Params.read(Path("study/params.yaml")))
    assert (
        params.datasets == ["mnist", "fashion_mnist", "pima", "mushroom"]
        and Path("study/data/sample/mnist.npz").exists()
    )
    stages = yaml.safe_load(Path("study/dvc.yaml").read_text())["stages"]
    assert "src/" not in str(stages) and stages["train-wae"]["do"]["deps"][0] == "gapless.version"
    refused(gapless("init", "study"), "not empty")


def test_a_users_table_runs_and_stays_out_of_git(gapless):
    people()[1].assign(no=["yes", "no"] * 100).to_csv("My Data (2).csv", index=False)
    refused(gapless("init", "study", "--data", "My Data (2).csv", "--target", "outcome"), "no column 'outcome'")
    assert not Path("study").exists()
    assert gapless("init", "study", "--data", "My Data (2).csv", "--target", "no")[0] == 0
    assert Project(Path("study")).stages_run("dvc repro prepare-data-table") == {
        "version",
        "digest-core",
        "prepare-data-table@my_data_2",
    }
    Path("study/another.CSV").touch()
    untracked = subprocess.check_output(["git", "status", "--porcelain", "-uall"], cwd="study", text=True)
    assert "params.yaml" in untracked and ".csv" not in untracked.lower()


def test_an_upgrade_renews_the_stages_and_keeps_the_params(gapless):
    gapless("init", "study")
    new = {name: Path("study", name).read_text() for name in ("dvc.yaml", "stages/train.py")}
    for name in (*new, "params.yaml", "stages/mine.py"):
        Path("study", name).write_text("# older")
    assert gapless("init", "study", "--upgrade")[0] == 0
    assert {name: Path("study", name).read_text() for name in new} == new
    assert Path("study/params.yaml").read_text() == Path("study/stages/mine.py").read_text() == "# older"
    refused(gapless("init", ".", "--upgrade"), "`gapless init` wrote")
