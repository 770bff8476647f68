"""Passwords, and office files, through the library, the command and the service."""

import zipfile

import pymupdf
import pytest

import pagefork
from pagefork import Client, Options, PageforkError
from pagefork.pipelines.cli import main
from tests.support.layered import CREWS, page_of
from tests.support.service import KEY, serving

PASSWORD = "ebb and flöw"
CONVERT = "soffice --headless --convert-to pdf"


@pytest.fixture(params=[pymupdf.PDF_ENCRYPT_AES_256, pymupdf.PDF_ENCRYPT_RC4_128], ids=["aes", "rc4"])
def locked(request, tmp_path):
    page_of(CREWS).parent.save(path := tmp_path / "locked.pdf", encryption=request.param, user_pw=PASSWORD)
    return path


def check_passwords(parse, monkeypatch):
    assert CREWS in parse(password=PASSWORD).to_markdown()
    with pytest.raises(PageforkError, match="locked with a password; give it with"):  # A reader still has it open.
        parse()
    with pytest.raises(PageforkError, match="the password is wrong") as refusal:
        parse(password="neap")
    assert "neap" not in str(refusal.value)
    monkeypatch.setenv("PAGEFORK_PASSWORD", PASSWORD)
    assert CREWS in parse().to_markdown()


def test_the_library_takes_a_password(locked, monkeypatch):
    check_passwords(lambda **more: pagefork.parse(locked, effort="fast", **more), monkeypatch)
    assert PASSWORD not in repr(Options(password=PASSWORD))
    with pytest.raises(PageforkError, match=r"^a password must be text, in valid Unicode$"):
        Options(password="\udcff")


def test_the_service_takes_a_password_only_from_the_request(locked, reader_model, monkeypatch):
    with serving(reader_model) as service:
        client = Client(service.url, api_key=KEY)
        check_passwords(lambda **more: client.parse(locked, effort="fast", **more), monkeypatch)
        answer = service.http.post("/v1/parse", files={"file": ("a.pdf", locked.read_bytes())})
        assert answer.status_code == 400 and "locked" in answer.text


@pytest.mark.parametrize("more", [[], ["--parquet"]])
def test_the_command_stores_no_password(locked, more, tmp_path, capfd):
    main(["parse", str(locked), "-o", str(tmp_path / "out"), "--effort", "fast", "--password", PASSWORD, *more])
    stored = b"".join(path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file())
    printed = "".join(capfd.readouterr())
    assert "1 parsed" in printed and "ebb and" not in printed and b"ebb and" not in stored and b"password" not in stored


def office_file(path, content):
    if isinstance(content, bytes):
        path.write_bytes(content)
        return path
    with zipfile.ZipFile(path, "w") as archive:
        for name in content:
            archive.writestr(name, "%PDF-")
    return path


@pytest.mark.parametrize(
    "content",
    [
        *(["[Content_Types].xml", f"{folder}/a.xml"] for folder in ("word", "ppt", "xl")),
        ["mimetype", "content.xml", "META-INF/manifest.xml"],
        b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
        rb"{\rtf1 Tides}",
    ],
)
def test_an_office_file_is_refused_with_the_command_that_converts_it(content, tmp_path):
    with pytest.raises(PageforkError, match=f"{CONVERT} 'my notes'$"):
        pagefork.parse(office_file(tmp_path / "my notes", content), effort="fast")


def test_office_files_in_a_folder_are_named_with_that_command(tmp_path, capsys):
    (folder := tmp_path / "in").mkdir()
    for name in ("letter.rtf", "misnamed.pdf"):
        office_file(folder / name, rb"{\rtf1 Tides}")
    with pytest.raises(SystemExit):
        main(["parse", str(folder), "-o", str(tmp_path / "out"), "--effort", "fast"])
    errors = capsys.readouterr().err
    assert f"`{CONVERT} FILE` (letter.rtf)" in errors and f"{CONVERT} --outdir converted misnamed.pdf" in errors
