"""pagefork in a new environment outside the checkout: from a wheel, and then with its extras from a git URL.

Its dependencies are the locked ones, from the cache that `make setup` filled.
"""

import re
import shutil
import zipfile

import pytest

from pagefork import Document
from tests.support.layered import CREWS, page_of
from tests.support.samples import BIN, EXAMPLES, ROOT, run, strip_pdf, words_of

UV = shutil.which("uv") or ROOT / ".tools/bin/uv"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree."""
    source = tmp_path_factory.mktemp("source") / "pagefork"
    shutil.copytree(
        ROOT, source, symlinks=True, ignore=shutil.ignore_patterns(".*", "out", "build", "*.egg-info", "*.pyc")
    )
    for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Test"]):
        run("git", *words, cwd=source)
    return source


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """It has packages of its own with our stages' names."""
    project = tmp_path_factory.mktemp("project")
    for name in ("training", "serving", "selection", "pipelines", "weak_labels"):
        (project / name).mkdir()
        (project / name / "__init__.py").write_text(f"raise ImportError('{name} was imported')")
    (project / "a.pdf").write_bytes(strip_pdf("Flood"))
    run(UV, "venv", "--python", BIN / "python", project / "env")
    return project


def install(source, project, requirement, *extras):
    groups = ["--no-default-groups", "--no-install-project", *(f"--extra={extra}" for extra in extras)]
    run(UV, "sync", "--frozen", "--offline", *groups, cwd=source, env={"UV_PROJECT_ENVIRONMENT": str(project / "env")})
    run(
        UV, "pip", "install", "--offline", "--no-deps", "--python", project / "env/bin/python", requirement, cwd=project
    )


def pagefork(project, *words, **options):
    return run(project / "env/bin/pagefork", *words, cwd=project, env={"PYTHONPATH": str(project)}, **options).stdout


def test_the_wheel_labels_views_and_scores_without_torch(source, project):
    run("python", "-c", f"from setuptools.build_meta import build_wheel; build_wheel('{project}')", cwd=source)
    (wheel,) = project.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"pagefork"}
    assert "pagefork/training/configs/tiny.toml" in names
    install(source, project, wheel)
    assert not list(project.glob("env/lib/*/site-packages/torch"))
    assert "1 labelled" in pagefork(project, "label", EXAMPLES / "tides", "-o", "dataset")
    pagefork(project, "view", "dataset", "-o", "tides.html")
    assert "data:image/webp" in (project / "tides.html").read_text()
    assert '"f1": 1.0' in pagefork(project, "eval", "layout", "--truth", "dataset", "--predicted", "dataset", "--json")
    for extra, words in (("serve", ["parse", "a.pdf", "-o", "parsed"]), ("train", ["train", "tiny"])):
        assert f"pip install 'pagefork[{extra}] @ {wheel.as_uri()}'" in pagefork(project, *words, check=False)
    page_of(CREWS).parent.save(project / "plain.pdf")
    pagefork(project, "parse", "plain.pdf", "-o", "fast", "--effort", "fast")
    assert (project / "fast/plain.md").read_text() == f"{CREWS}\n"
    findings = [line.split()[:2] for line in pagefork(project, "doctor").splitlines() if line.startswith("  ")]
    assert [subject for status, subject in findings if status == "ok"] == ["Ray", "TeX", "confinement"]
    assert [subject for status, subject in findings if status == "absent"] == ["GPU", "attention", "engine", "vLLM"]


def test_each_image_can_install_from_what_its_builder_is_sent(source, tmp_path):
    for name in re.findall(r"^!([^/\n]+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        run("cp", "-a", source / name, tmp_path)
    label, gpu = re.findall(r"uv (sync .*)", (ROOT / "infra/Dockerfile").read_text().replace("\\\n", ""))
    words = [command.replace("/source", ".").split() for command in (label, gpu)]
    environment = {"UV_PROJECT_ENVIRONMENT": str(tmp_path / "env"), "UV_PYTHON": str(BIN / "python"), "UV_OFFLINE": "1"}
    assert "+ vllm==" in run(UV, *words[1], "--dry-run", cwd=tmp_path, env=environment).stdout
    assert "+ torch==" not in run(UV, *words[0], cwd=tmp_path, env=environment).stdout
    assert "--licence" in run(tmp_path / "env/bin/pagefork", "label", "--help", cwd="/").stdout


def test_a_git_url_labels_and_with_its_extras_parses(source, project, reader_model):
    install(source, project, f"git+{source.as_uri()}", "serve", "train")
    pagefork(project, "label", EXAMPLES / "tides", "-o", "again")
    pagefork(project, "parse", "a.pdf", "-o", "parsed", "--model", reader_model, "--engine", "local")
    assert words_of(Document.load(project / "parsed/a.json")) == ["Flood"]
    assert "1 pages" in pagefork(project, "view", "parsed", "-o", "a.html")
