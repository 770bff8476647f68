"""Compiles a paper with marks and SyncTeX. latexmk is not used, since it runs a paper's Perl and stops at any error."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from pagefork.errors import MachineError, PageforkError, TooLargeError
from pagefork.sandbox.tex import Sandbox
from pagefork.weak_labels.compiling.engines import lacking
from pagefork.weak_labels.compiling.marks import SHAPED_SCRIPT
from pagefork.weak_labels.compiling.project import Project, read_text

MARKS_PACKAGE = Path(__file__).with_name("marks.sty")
MAX_PASSES = 5  # This is arXiv's limit too.
_JOB = "pagefork-job"  # A fixed job name keeps spaces and TeX's special characters off its command line.
_GHOSTSCRIPT = ("gs", "-q", "-dSAFER", "-dAutoRotatePages=/None", "-sDEVICE=pdfwrite")
_WRITE_PDF = ("pdflatex", "lualatex")
# For each list that makeindex sorts: the suffix that TeX writes, the suffix that it reads back, and the style.
_INDEXES = {".idx": (".ind", ""), ".nlo": (".nls", "nomencl.ist"), ".glo": (".gls", f"{_JOB}.ist")}
# These options of marks.sty change more than most papers need, so a paper gets only those that it calls for.
_MARKS_OPTIONS = {"halign": re.compile(r"\\halign\b"), "typed": SHAPED_SCRIPT}
_NEEDS_A_RERUN = re.compile(rf"No file {_JOB}\.(toc|lof|lot)|Rerun|undefined references")
_PLAIN_REPLACEMENT = re.compile(r"(\$\d|[\w\s.,:;/()~'+-])*")


class Compiled(NamedTuple):
    engine: str
    pdf: bytes
    log: str
    aux: str
    synctex: Path


def compile_paper(project: Project, sandbox: Sandbox, package: str = "") -> Compiled:
    """A paper with TeX errors passes, as long as TeX reaches its end. `package` is LaTeX that runs ahead of it."""
    failures = []
    for engine in project.engines:
        try:
            return _Run(project, sandbox, engine, package).compile()
        except (MachineError, TooLargeError):
            raise
        except PageforkError as error:
            failures.append(error)
    raise failures[0]


def compile_in_few_passes(project: Project, sandbox: Sandbox) -> Compiled:
    """For LaTeX that has no bibliography, and that needs a second pass only if its log says so."""
    return _Run(project, sandbox, project.engines[0], "").compile(may_take_one_pass=True)


def job_file(project: Project, suffix: str) -> Path:
    return project.cwd / f"{_JOB}{suffix}"


def source_name(file: Path, project: Project) -> str:
    """The author's name for a file that TeX read."""
    if file.stem == _JOB:
        file = project.main.with_suffix(file.suffix.replace(".tex", project.main.suffix))
    return file.relative_to(project.root).as_posix().encode(errors="replace").decode()


class _Run:
    def __init__(self, project: Project, sandbox: Sandbox, engine: str, package: str) -> None:
        self._project, self._sandbox, self._engine, self._package = project, sandbox, engine, package
        self._job = job_file(project, "")
        self._log = ""
        texts = [read_text(file) for file in project.root.rglob("*.tex") if file.is_file()]
        self._options = ",".join(name for name, need in _MARKS_OPTIONS.items() if any(map(need.search, texts)))
        self._made_indexes: set[Path] = set()

    def compile(self, *, may_take_one_pass: bool = False) -> Compiled:
        self._copy_sources()
        if self._engine in _WRITE_PDF:
            self._convert_eps()
        aux = self._tex(draft=not may_take_one_pass)
        passes = MAX_PASSES if may_take_one_pass and not _NEEDS_A_RERUN.search(self._log) else 1
        if self._make_bibliography(aux):
            aux, passes = self._tex(draft=True), 2  # This pass only learns the bibliography's labels.
        for _ in range(MAX_PASSES - passes):
            before, aux = aux, self._tex(draft=False)
            if aux == before:
                break
        if self._engine == "xelatex":
            self._run("xdvipdfmx", "-q", "-E", "-z3", f"{_JOB}.xdv")
        elif self._engine == "latex":
            self._run("dvips", "-q", "-R2", "-Ppdf", "-G0", "-o", f"{_JOB}.ps", f"{_JOB}.dvi")
            if self._job.with_suffix(".ps").is_file():
                self._run(*_GHOSTSCRIPT, "-dALLOWPSTRANSPARENCY", "-o", f"{_JOB}.pdf", f"{_JOB}.ps")
        pdf, synctex = self._job.with_suffix(".pdf"), self._job.with_suffix(".synctex")
        if not (pdf.is_file() and synctex.is_file()):
            raise PageforkError("TeX made no pages")
        return Compiled(self._engine, pdf.read_bytes(), self._log, aux, synctex)

    def _copy_sources(self) -> None:
        main, cwd = self._project.main, self._project.cwd
        for stale in (*cwd.glob(f"{_JOB}.*"), *self._project.root.rglob("*.aux")):
            if stale.is_file():
                stale.unlink()
        shutil.copy(MARKS_PACKAGE, cwd / "pagefork-marks.sty")
        if self._package:
            (cwd / "pagefork-restyle.sty").write_text(self._package)
        shutil.copy(main, self._job.with_suffix(".tex"))
        for file in main.parent.iterdir():
            if file.stem.lower() == main.stem.lower() and file.suffix.lower() in (
                ".bbl",
                ".ind",
                ".gls",
                ".nls",
                ".bib",
            ):
                shutil.copy(file, self._job.with_suffix(file.suffix.lower()))

    def _run(self, *command: str) -> None:
        main, root, cwd, _ = self._project
        search = f".:{main.parent}:{root}:"
        paths = dict.fromkeys(("TEXINPUTS", "BIBINPUTS", "BSTINPUTS"), search)
        # The sandbox hides an outside file's content, and this hides that it exists. It forbids `../`, which a
        # subfolder needs, and the absolute paths by which LuaTeX opens its fonts.
        reading = {"openin_any": "p"} if cwd == root and command[0] == self._engine != "lualatex" else {}
        if self._sandbox.run(command, cwd, max_print_line="1000", **paths, **reading) < 0:
            raise PageforkError(f"{command[0]} crashed, or ran past its limit on memory or file size")

    def _tex(self, *, draft: bool) -> str:
        """Runs one pass of TeX. Returns the `.aux` files and the indexes, which the next pass would read."""
        options = ["-interaction=batchmode", "-no-shell-escape", f"-jobname={_JOB}"]
        if self._engine == "xelatex":
            options.append("-no-pdf")
        elif self._engine == "lualatex":
            options.append("-nosocket")
        if not draft:
            options.append("-synctex=-1")
        elif self._engine in _WRITE_PDF:
            options.append("-draftmode")
        packages = rf"\RequirePackage[{self._options}]{{pagefork-marks}}"
        packages += r"\RequirePackage{pagefork-restyle}" if self._package else ""
        self._run(self._engine, *options, rf"{packages}\input{{{_JOB}.tex}}")
        self._log = log = self._job.with_suffix(".log").read_text(errors="replace")
        if "needs format `pLaTeX2e'" in log:
            raise lacking("pLaTeX")
        if (
            re.search("Fatal error occurred|^! Emergency stop|That makes 100 err", log, re.MULTILINE)
            or "Here is how much" not in log
        ):
            raise PageforkError(f"TeX stopped: {_fatal_error(log)}")
        self._make_indexes()
        files = sorted([*self._project.root.rglob("*.aux"), *filter(Path.is_file, self._made_indexes)])
        return "".join(file.read_text(errors="replace") for file in files)

    def _make_indexes(self) -> None:
        """Sorts the entries of each index, nomenclature and glossary. One that came with the paper is used as it is."""
        for suffix, (sorted_suffix, style) in _INDEXES.items():
            for entries in self._project.cwd.glob(f"*{suffix}"):
                index = entries.with_suffix(sorted_suffix)
                if entries.stat().st_size and (index in self._made_indexes or not index.exists()):
                    self._made_indexes.add(index)
                    styled = ("-s", style) if style else ()
                    self._run("makeindex", "-q", *styled, "-o", f"./{index.name}", f"./{entries.name}")

    def _make_bibliography(self, aux: str) -> bool:
        """Runs bibtex or biber if needed, and returns whether there is a new `.bbl`. Exit codes are no guide."""
        bbl, control = self._job.with_suffix(".bbl"), self._job.with_suffix(".bcf")
        is_outdated = "wrong format version" in self._log and any(self._project.root.rglob("*.bib"))
        if bbl.exists() and not is_outdated:
            return False
        if control.exists():
            _without_perl(control)
            self._run("biber", "--noconf", _JOB)
        elif r"\bibdata" in aux:
            self._run("bibtex", _JOB)
        return bbl.exists()

    def _convert_eps(self) -> None:
        for figure in self._project.root.rglob("*"):
            if figure.suffix.lower() == ".eps" and not figure.with_suffix(".pdf").exists():
                output = str(figure.with_suffix(".pdf")).replace("%", "%%")
                self._sandbox.run([*_GHOSTSCRIPT, "-dEPSCrop", "-o", output, str(figure)], self._project.cwd)


def _without_perl(control: Path) -> None:
    """biber evaluates the replacement in a paper's `\\DeclareSourcemap` as Perl, so only plain ones stay."""
    try:
        tree = ElementTree.parse(control)
    except ElementTree.ParseError as error:
        raise PageforkError(f"biblatex left a damaged control file: {error}") from error
    for parent in tree.iter():
        parent[:] = [step for step in parent if _PLAIN_REPLACEMENT.fullmatch(step.get("map_replace", ""))]
    ElementTree.register_namespace("bcf", "https://sourceforge.net/projects/biblatex")
    control.write_text(
        '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(tree.getroot(), "unicode"), "utf-8"
    )


def _fatal_error(log: str) -> str:
    errors = re.findall(r"^!(?! *(?:Emergency stop|==>))(.+)|^\*\*\* \((job aborted, no legal .+)\)", log, re.MULTILINE)
    return (
        "".join(errors[-1]).strip() if errors else "it gave no reason, as when it is refused a file outside the paper"
    )
