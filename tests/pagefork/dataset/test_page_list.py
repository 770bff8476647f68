"""The list of pages that were marked as wrong, as people save it."""

import pytest

from pagefork import PageforkError
from pagefork.dataset.page_list import PageList


@pytest.mark.parametrize(
    "saved",
    [
        "marée 1_0\nb_2".encode(),
        "marée 1_0\r\n\r\n b_2\t\r\n".encode("utf-8-sig"),
        "marée 1_0\r\nb_2\r\n".encode("utf-16"),
        "mare\u0301e 1_0\r\ufeffb_2\nb_2\n".encode(),
    ],
)
def test_it_is_read_however_it_was_saved(tmp_path, saved):
    (tmp_path / "wrong.txt").write_bytes(saved)
    wrong = PageList.read(str(tmp_path / "wrong.txt"))
    assert [name for name in ("marée 1_0", "b_2", "b_20", "B_2", "") if name in wrong] == ["marée 1_0", "b_2"]
    assert list(wrong.report(["marée 1_0", "b_2", "c_0"])) == ["Pages left out by --exclude-pages: 2"]
    assert list(wrong.report(["b_2"]))[1].endswith("match no page: 1 (marée 1_0)")


def test_a_file_that_is_no_list_is_named(tmp_path):
    (tmp_path / "wrong.txt").write_bytes("marée_0".encode("latin-1"))
    with pytest.raises(PageforkError, match=r"wrong\.txt is not text in UTF-8"):
        PageList.read(str(tmp_path / "wrong.txt"))
    with pytest.raises(PageforkError, match="is not a file"):
        PageList.read(str(tmp_path))
