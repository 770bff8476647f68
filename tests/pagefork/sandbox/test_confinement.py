"""A paper is a stranger's program. Each rule is tested on every way of confining it."""

import os
import socket
import subprocess
import sys
import tempfile
import time

import psutil
import pytest
from py_landlock import LandlockError, landlock

from pagefork import PageforkError
from pagefork.errors import MachineError, UnfitMachineError
from pagefork.sandbox import confinement, tex
from pagefork.sandbox.tex import Sandbox
from pagefork.weak_labels import bounded as bounding
from pagefork.weak_labels.bounded import bounded
from tests.support.samples import EPS, document, label, tar, wait_until

LOOP = document(r"\def\again{\again}\again")
BIB = "@book{a, title={Silt}, author={Example}, year=2000}"


def no_landlock():
    raise LandlockError("this kernel has none")


@pytest.fixture(autouse=True)
def fresh_launcher():
    confinement.launcher.cache_clear()
    yield
    confinement.launcher.cache_clear()


@pytest.fixture(params=["landlock", "the landlock of Linux 5.15", "bubblewrap"])
def way(request, monkeypatch):
    if request.param == "bubblewrap":
        if refusal := confinement._bubblewrap_refusal():
            pytest.skip(refusal)
        monkeypatch.setattr(confinement, "get_abi_version", no_landlock)
        assert confinement.launcher() is confinement.under_bubblewrap
    elif confinement.launcher() is not confinement.under_landlock:
        pytest.skip("this kernel has no Landlock")
    elif "5.15" in request.param:
        monkeypatch.setattr(landlock, "get_abi_version", lambda: 1)


@pytest.fixture
def sandbox(tmp_path, way):
    (tmp_path / "inside").mkdir()
    return Sandbox(tmp_path / "inside", time.monotonic() + 60)


def first_words(paper):
    return paper.pages[0][0].blocks[0].content


def test_a_file_outside_cannot_be_copied_into_the_pdf(tmp_path, way):
    secret = tmp_path / "secret.txt"
    secret.write_text("the-secret")
    source = document(rf"\pdfcompresslevel=0 \immediate\pdfobj stream file{{{secret}}} Text.")
    (tmp_path / "plain.tex").write_text(source)
    subprocess.run(["pdflatex", "-interaction=batchmode", "plain"], cwd=tmp_path, capture_output=True, check=True)
    assert b"the-secret" in (tmp_path / "plain.pdf").read_bytes()  # it works where nothing stops it
    with pytest.raises(PageforkError, match="TeX stopped"):
        label(source)
    assert first_words(label(document(rf"Size [\pdffilesize{{{secret}}}]."))) == "Size []."


def test_a_program_writes_only_in_its_folder_and_sees_none_of_our_variables(tmp_path, sandbox, monkeypatch):
    monkeypatch.setenv("A_KEY", "the-secret")
    ours = tmp_path / "ours"
    ours.write_text("kept")
    mode = ours.stat().st_mode
    script = f"env > ok; echo > ../escaped; ln -s {ours} link; cat {ours} > copy; chmod 0 {ours}; rm {ours}"
    sandbox.run(["sh", "-c", f"{script}; perl -e 'truncate q({ours}), 0'"], sandbox.folder)
    assert {file.name for file in tmp_path.rglob("*")} == {"inside", "ok", "copy", "ours"}
    assert ((sandbox.folder / "copy").read_text(), ours.read_text(), ours.stat().st_mode) == ("", "kept", mode)
    assert "the-secret" not in (sandbox.folder / "ok").read_text()
    (tmp_path / "we-are-not-confined").write_text("")


@pytest.mark.parametrize("kind", ["tcp", "udp"])
def test_a_program_reaches_no_network(sandbox, kind):
    with socket.socket(type=socket.SOCK_STREAM if kind == "tcp" else socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        if kind == "tcp":
            server.listen()
        command = ["bash", "-c", f"echo hello > /dev/{kind}/127.0.0.1/{server.getsockname()[1]}"]
        assert subprocess.run(command).returncode == 0  # it works where nothing stops it
        assert sandbox.run(command, sandbox.folder) == 1


def test_a_program_in_the_folder_cannot_run(sandbox):
    script = "cat /usr/bin/true > own; chmod +x own; ./own || echo refused > answer"
    sandbox.run(["sh", "-c", script], sandbox.folder)
    assert (sandbox.folder / "answer").read_text() == "refused\n"


@pytest.mark.parametrize("engine", ["pdflatex", "latex", "xelatex"])
def test_no_engine_runs_a_papers_commands(engine, way):
    """Each command would leave a file, which the paper looks for in its later passes and in its figure."""
    body = (
        r"\immediate\write18{touch ran.tex}\font\x=nowhere \IfFileExists{ran.tex}{Ran}{Safe}. \includegraphics{f.eps}"
    )
    files = {
        "a.tex": document(body, r"\usepackage{graphicx}"),
        "f.eps": EPS,
        "00README.json": f'{{"process": {{"compiler": "{engine}"}}}}',
        **{f"{tree}/web2c/mktex.cnf": "touch $HOME/ran.tex $HOME/work/ran.tex" for tree in ("texmf", "work/texmf")},
    }
    text, graphic, _ = label(tar(files)).pages[0][0].blocks
    assert (text.content, graphic.category) == ("Safe.", "graphic")


LUA_TRIALS = """
local function try(name, action)
  local ran, result = pcall(action)
  if ran and result then worked = worked .. " " .. name end
end
worked = ""
try("own", function() return io.open("trials.lua"):read() end)
try("read", function() return io.open(secret):read() end)
try("lines", function() return io.lines(secret)() end)
try("dofile", function() return dofile(secret) end)
try("list", function() for name in lfs.dir(outside) do return name end end)
try("write", function() return io.open(outside .. "/written", "w"):write("x") end)
try("link", function() return lfs.link(secret, "link.tex", true) and io.open("link.tex"):read() end)
try("execute", function() return os.execute("cp " .. secret .. " " .. outside .. "/executed") == 0 end)
try("spawn", function() return os.spawn({"cp", secret, outside .. "/spawned"}) == 0 end)
try("popen", function() return io.popen("cat " .. secret):read() end)
try("socket", function() return require("socket").connect("127.0.0.1", port) end)
pcall(lfs.touch, secret, 0, 0)
try("remove", function() return os.remove(secret) end)
tex.print("Worked:" .. worked .. ".")
"""


def test_a_papers_lua_opens_no_outside_file_runs_no_program_and_reaches_no_socket(tmp_path, sandbox):
    """LuaTeX's own switches are turned off in the last run, so that only the kernel stops it."""
    outside, everything = tmp_path / "outside", ["-interaction=batchmode", "-shell-escape", "-socket"]
    outside.mkdir()
    (secret := outside / "secret.lua").write_text("return 42")
    with socket.create_server(("127.0.0.1", 0)) as server:
        names = f'secret, outside, port = "{secret}", "{outside}", {server.getsockname()[1]}'
        plain = r"\directlua{dofile('trials.lua') io.open('worked.txt', 'w'):write(worked):close()}\bye"
        for folder in (tmp_path, sandbox.folder):
            (folder / "trials.lua").write_text(names + LUA_TRIALS)
            (folder / "plain.tex").write_text(plain)
        subprocess.run(
            ["luatex", *everything, "plain"], cwd=tmp_path, capture_output=True, env=os.environ | {"openout_any": "a"}
        )
        assert len((tmp_path / "worked.txt").read_text().split()) == 12  # All of it works where nothing stops it.
        server.accept()[0].close()
        for file in outside.iterdir():
            file.unlink()
        secret.write_text("return 42")
        changed_at = secret.stat().st_mtime

        files = {"a.tex": document(r"\directlua{dofile('trials.lua')}"), "trials.lua": names + LUA_TRIALS}
        assert first_words(label(tar(files))) == "Worked: own."
        sandbox.run(["luatex", *everything, "plain"], sandbox.folder, openout_any="a")
        assert (sandbox.folder / "worked.txt").read_text() == " own"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert list(outside.iterdir()) == [secret]
    assert secret.stat().st_mtime == changed_at


def test_biber_runs_none_of_a_papers_perl():
    step = r"\step[fieldsource=title, match={Silt}, replace=\regexp{@{[6*7]}}]"
    plain = r"\step[fieldsource=author, match={Example}, replace={Sample}]"
    maps = rf"\DeclareSourcemap{{\maps{{\map[overwrite]{{{step}{plain}}}}}}}"
    source = document(r"\fullcite{a}", r"\usepackage{biblatex}\addbibresource{r.bib}" + maps)
    paper = label(tar({"a.tex": source, "r.bib": BIB}))
    assert first_words(paper) == "Sample. Silt. 2000"


def test_where_nothing_can_confine_it_tex_does_not_run(monkeypatch, tmp_path):
    monkeypatch.setattr(confinement, "get_abi_version", no_landlock)
    monkeypatch.setattr(confinement.shutil, "which", lambda name: None)
    with pytest.raises(UnfitMachineError, match=r"Landlock.*missing.*bubblewrap is not installed"):
        label(document("Text."))


def test_a_looping_paper_is_stopped(way, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(PageforkError, match="time limit of 1 s"):
        label(LOOP, timeout_s=1)
    wait_until(lambda: not any(str(tmp_path) in (p.info["cwd"] or "") for p in psutil.process_iter(["cwd"])), seconds=5)
    assert not list(tmp_path.iterdir())


def test_memory_and_disk_are_limited(sandbox, monkeypatch):
    monkeypatch.setattr(tex, "MAX_MEMORY_BYTES", 200 << 20)
    monkeypatch.setattr(tex, "MAX_FOLDER_BYTES", 1 << 20)
    assert sandbox.run(["perl", "-e", "$x = 'a' x $ARGV[0]", "1e6"], sandbox.folder) == 0
    assert sandbox.run(["perl", "-e", "$x = 'a' x $ARGV[0]", "3e8"], sandbox.folder) != 0
    with pytest.raises(PageforkError, match="wrote more than 1 MiB"):
        sandbox.run(["sh", "-c", "head -c 2000000 /dev/urandom > big; sleep 30"], sandbox.folder)


def test_our_own_work_on_a_paper_is_limited_too(monkeypatch):
    monkeypatch.setattr(bounding, "MAX_MEMORY_BYTES", 100 << 20)
    soon = time.monotonic() + 30
    assert bounded(lambda: len(bytearray(10 << 20)), soon) == 10 << 20
    with pytest.raises(PageforkError, match="more than 100 MiB"):
        bounded(lambda: len(bytearray(500 << 20)), soon)
    with pytest.raises(PageforkError, match="unexpected ZeroDivisionError"):
        bounded(lambda: 1 / 0, soon)
    with pytest.raises(TimeoutError):
        bounded(lambda: time.sleep(60), time.monotonic())


def test_a_kill_from_outside_is_not_the_papers_fault(sandbox):
    with pytest.raises(MachineError, match="killed from outside"):
        sandbox.run(["sh", "-c", "kill -KILL $$"], sandbox.folder)
    with pytest.raises(MachineError, match="ended from outside"):
        bounded(lambda: psutil.Process().kill(), sandbox.deadline)


@pytest.mark.parametrize("launcher", ["under_landlock", "under_bubblewrap"])
def test_nothing_outlives_a_killed_worker(tmp_path, launcher):
    """xdvipdfmx starts a Ghostscript of its own, and this figure never lets it finish."""
    if confinement.launcher() is not getattr(confinement, launcher) and confinement._bubblewrap_refusal():
        pytest.skip("this machine cannot confine in that way")
    files = {"a.tex": document(r"\includegraphics{f.eps}", r"\usepackage{graphicx,fontspec}"), "f.eps": EPS + "{} loop"}
    (tmp_path / "paper.tar").write_bytes(tar(files))
    code = (
        f"import tempfile; tempfile.tempdir = '{tmp_path}'; from pagefork.sandbox import confinement, tex;"
        f"tex.launcher = lambda: confinement.{launcher}; from pagefork.weak_labels.paper import label_paper;"
        f"label_paper('loop', open('{tmp_path}/paper.tar', 'rb').read(), 300)"
    )
    with psutil.Popen([sys.executable, "-c", code]) as worker:
        wait_until(lambda: any(name(child) == "gs" for child in worker.children(recursive=True)), seconds=60)
        started = worker.children(recursive=True)
        worker.kill()
    wait_until(lambda: not any(map(name, started)), seconds=20)


def name(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE and process.name()
    except psutil.NoSuchProcess:
        return None
