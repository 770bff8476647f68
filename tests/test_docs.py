"""The docs name only files, pages and headings that exist."""

import re

import pytest

from tests.support.samples import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FOLDERS = "benchmarks|evaluation|infra|pagefork|pipelines|selection|serving|tests|training|weak_labels"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_path_and_link_leads_somewhere(page):
    text = page.read_text()
    assert [path for path in re.findall(rf"`((?:{FOLDERS})/[\w./-]*)`", text) if not (ROOT / path).exists()] == []
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
