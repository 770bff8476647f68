"""A block's words are the PDF's own, with their emphasis, links, direction and mathematics."""

import pymupdf
import pytest

from pagefork import Document
from tests.support.layered import CREWS, block, contents, page_of, parsed
from tests.support.samples import latex_pdf

WHOLE = (50, 70, 550, 300)


def test_codes_and_prices_are_exact(tmp_path):
    text = "A night costs from $33 to $80. The permits are GTP-2715087-S00lS and KFL-1487223-lBSlI."
    document = parsed(page_of(text), tmp_path, [block("text", WHOLE, text.replace("lS", "IS").replace("lB", "IB"))])
    assert document.to_markdown() == text.replace("$", r"\$") + "\n"
    assert (document.pages[0].blocks[0].words_from, document.pages[0].problems) == ("text_layer", ())


def test_without_the_text_layer_the_words_are_the_models(tmp_path):
    document = parsed(page_of(CREWS), tmp_path, [block("text", WHOLE, CREWS.upper())], no_text_layer=True)
    assert (contents(document), document.pages[0].blocks[0].words_from) == ([("text", CREWS.upper())], "model")


@pytest.mark.parametrize("rotation", [0, 90])
def test_links_and_emphasis_are_kept_and_stored(tmp_path, rotation):
    page = page_of(
        f'{CREWS} See <a href="https://example.org/a_(b)">the <i>tide</i> tables</a>. Fuel is <b>never</b> sold.'
    )
    page.set_rotation(rotation)
    document = parsed(page, tmp_path, [block("text", WHOLE, CREWS)])
    assert document.to_markdown().endswith(
        "See [the *tide* tables](https://example.org/a_%28b%29). Fuel is **never** sold.\n"
    )
    assert '<a href="https://example.org/a_(b)">the <i>tide</i> tables</a>' in document.to_html()
    assert Document.from_json(document.to_json()) == document


@pytest.mark.parametrize(
    "text",
    [
        "港务处记录每一艘停泊超过一个潮汐的船只，并且每月向上级部门报送一次完整的清单，以便核对泊位费用和淡水用量是否准确无误。",
        "משרד הנמל שומר רישום (של כל) כלי שיט מאז 2019 עם Open Office בכל יום",
        "مكتب مرفأ بيروت يفتح في 7 صباحا",
    ],
)
def test_other_scripts_are_as_typed_though_the_model_cannot_read_them(tmp_path, text):
    page = page_of(f'<p dir="{"ltr" if "港" in text else "rtl"}">{text}</p>')
    assert contents(parsed(page, tmp_path, [block("text", WHOLE, "Հայաները այնդաները")])) == [("text", text)]


def test_presentation_forms_become_letters(tmp_path):
    page = page_of()
    page.insert_font("arabic", fontbuffer=pymupdf.Font(script=pymupdf.mupdf.UCDN_SCRIPT_ARABIC).buffer)
    page.insert_text((100, 200), "\ufee3\ufedc\ufe98\ufe90"[::-1], fontname="arabic")
    assert contents(parsed(page, tmp_path, [block("text", WHOLE, "?")])) == [("text", "مكتب")]


def test_only_a_hyphen_that_broke_a_word_is_dropped(tmp_path):
    page = page_of()
    lines = [
        "a well-known har-",
        "bour and a well-",
        "known quay, at https://example.org/north-",
        "quay near Navier-",
        "Stokes",
    ]
    page.insert_text((60, 100), "\n".join(lines))
    assert contents(parsed(page, tmp_path, [block("text", WHOLE, "")])) == [
        ("text", "a well-known harbour and a well-known quay, at https://example.org/north-quay near Navier-Stokes")
    ]


def test_a_drop_cap_begins_its_word_and_a_shadow_is_read_once(tmp_path):
    page = page_of()
    page.insert_text((60, 128), "T", fontsize=48)
    for shift in (0, 0.4):
        page.insert_text((90 + shift, 100), "his harbour is open\nto every vessel\nat all hours.")
    assert contents(parsed(page, tmp_path, [block("text", WHOLE, "")])) == [
        ("text", "This harbour is open to every vessel at all hours.")
    ]


def test_code_keeps_its_indents(tmp_path):
    page, code = page_of(), "if tide:\n    sail(a  - b)"
    page.insert_text((60, 100), code, fontname="cour")
    assert contents(parsed(page, tmp_path, [block("code", WHOLE, "if tide: sail")])) == [("code", code)]


@pytest.mark.parametrize(
    "source",
    [
        r"The period is $T_{0}=2\pi\sqrt{\ell/g}$ for a small swing.",
        r"We take $\frac{a}{b}$ and $x_{i}^{2}+y^{n}\leq1$, for all $x\in\mathbb{R}$ in turn.",
        r"The map $f(x,y)=\sin\theta$ is smooth (if $k>0$) on the $n$-sphere.",
        r"Take $\phi$, $\varphi$, $\theta$, $\vartheta$, $\epsilon$ and $\varepsilon$ in turn.",
        "As Gödel and Poincaré said of the first case.",
        r"A rod of length $\ell$ swings freely.",
    ],
)
def test_inline_mathematics_is_one_formula(tmp_path, source):
    pdf = latex_pdf(tmp_path, source, r"\usepackage{amssymb}\pagestyle{empty}")
    (found,) = contents(parsed(pdf, tmp_path, [block("text", (50, 50, 550, 300), "")]))
    assert found[1].replace("_{i}^{2}", "^{2}_{i}") == source.replace("_{i}^{2}", "^{2}_{i}")
