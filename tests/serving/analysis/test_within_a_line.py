"""A line reads as its readers see it: with its strikes, gaps, hyphens, initials, direction and formulas."""

import pytest

from tests.serving.analysis.test_tables import draw_table, table_of, texts
from tests.support.layered import CRANE, CREWS, contents, page_of, parsed
from tests.support.samples import chromium_pdf, latex_pdf

PROSE = f"{CREWS} {CRANE}"


def markdown(source, folder):
    return parsed(source, folder, effort="fast").to_markdown()


def test_struck_words_are_marked_and_underlined_ones_are_not(tmp_path):
    expected = "Pay in ~~33~~ 51 days, and never in cash. She shall ~~not at all~~ sail."
    tex = r"Pay in \sout{33} 51 days, and \uline{never} in cash. She shall \sout{not at all} sail."
    html = "Pay in <s>33</s> 51 days, and <u>never</u> in cash. She shall <del>not at all</del> sail."
    assert expected in markdown(latex_pdf(tmp_path, tex, r"\usepackage[normalem]{ulem}"), tmp_path)
    assert expected in markdown(chromium_pdf(tmp_path, f"<p>{html}</p>"), tmp_path)


def test_a_reviewers_strike_counts_in_prose_and_in_a_cell(tmp_path):
    page = draw_table(page_of(PROSE), is_ruled=True)
    for word in ("north quay,", "-596"):
        page.add_strikeout_annot(page.search_for(word)[0])
    document = parsed(page, tmp_path, effort="fast")
    assert "at the ~~north quay,~~ provided" in document.to_markdown()
    assert texts(table_of(document))[3] == ["Dry dock", "~~-596~~", "0.5"]


def test_a_rule_that_crosses_the_page_strikes_nothing(tmp_path):
    (page := page_of()).insert_text((200, 100), CREWS[:30])
    page.draw_line((20, 97), (580, 97), width=0.3)
    assert "~~" not in markdown(page, tmp_path)


@pytest.mark.parametrize("gap", ["background: black", "border-bottom: 1px solid", ""])
def test_a_gap_in_a_line_is_marked_and_the_sentence_stays_whole(tmp_path, gap):
    hole = f'<span style="display: inline-block; width: 5em; height: 0.8em; {gap}"></span>'
    found = markdown(chromium_pdf(tmp_path, f"<p>The board will pay the sum to {hole} of Dover. {PROSE}</p>"), tmp_path)
    assert found.replace("\\_", "_") == f"The board will pay the sum to ____ of Dover. {PROSE}\n"


@pytest.mark.parametrize(
    ("typed", "broken"),
    [
        *(
            (word, word.replace("-", "-\n"))
            for word in ["well-known", "e-mail", "A-b12", "anna-marie@port.example", "10-20"]
        ),
        *((word.replace("-", ""), word.replace("-", "-\n")) for word in ["informa-tion", "under-stand", "Haus-tür"]),
    ],
)
def test_a_hyphen_at_a_lines_end_stays_if_it_was_typed(tmp_path, typed, broken):
    (page := page_of()).insert_text((60, 100), f"{CREWS[:68]} {broken} {CRANE[4:75]}")
    assert f" {typed} " in markdown(page, tmp_path)


@pytest.mark.parametrize(
    ("source", "expected"),
    [("{A}{} long time ago", "A long time"), ("{A}{long} the quay", "Along the"), ("{I}{t} was so", "It was")],
)
def test_a_drop_cap_may_be_a_word_of_its_own(tmp_path, source, expected):
    preamble = r"\usepackage{lmodern,lettrine}\renewcommand\LettrineTextFont{}"
    assert markdown(
        latex_pdf(tmp_path, rf"\lettrine[lines=3]{source}. {PROSE} {PROSE}", preamble), tmp_path
    ).startswith(expected)


def test_a_tight_line_keeps_the_spaces_that_the_pdf_has(tmp_path):
    pdf = chromium_pdf(tmp_path, f'<p style="word-spacing: -0.19em; font-family: serif">{PROSE}</p>')
    assert markdown(pdf, tmp_path) == PROSE + "\n"


@pytest.mark.parametrize(
    "text",
    [
        "北の岸壁では水を汲むことができる。訪問者は門の横で料金を払う。港の事務所は毎月すべての船を記録する。",
        "港务处记录每一艘停泊超过一个潮汐的船只，并且每月向上级部门报送一次完整的清单。",
    ],
)
def test_vertical_text_is_read_in_columns_from_the_right(tmp_path, text):
    pdf = chromium_pdf(tmp_path, f'<meta charset="utf-8"><p style="writing-mode: vertical-rl; height: 12em">{text}</p>')
    document = parsed(pdf, tmp_path, effort="auto")
    assert ("".join(document.to_markdown().split()), document.pages[0].route) == (text, "text_layer")


def test_close_columns_are_read_apart(tmp_path):
    left, right = f"{CREWS} " * 9, f"{CRANE} " * 9
    body = rf"\noindent {left}\newpage\noindent {right}"
    found = markdown(
        latex_pdf(tmp_path, body, r"\twocolumn\setlength\columnsep{6pt}\pagestyle{empty}\sloppy"), tmp_path
    )
    assert found.split() == (left + right).split()


@pytest.mark.parametrize("fonts", ["", "lmodern", "mathptmx", "mathpazo"])
@pytest.mark.parametrize(
    ("typed", "written"),
    [
        (r"cB^{-1}=\left(\frac{-104}{7},\frac{a_{1}}{b^{2}}\right)", r"cB^{-1}=(\frac{-104}{7},\frac{a_{1}}{b^{2}})"),
        (r"y=\Bigg[x_{i}^{2}+1\Bigg]^{n}", r"y=[x_{i}^{2}+1]^{n}"),
        (r"s=\sum_{i=1}^{n}e^{-t_{i}}+\int_{0}^{1}f(x)", None),
        (r"\hat{\gamma}=0.485_{-0.05}^{+0.06}", None),
        (r"r=\sqrt{x^{2}+y^{2}}-f'(x)", None),
    ],
)
def test_an_inline_formula_is_one_and_on_its_line(tmp_path, fonts, typed, written):
    pdf = latex_pdf(tmp_path, f"{PROSE} Then ${typed}$ holds. {PROSE}", rf"\usepackage{{{fonts}}}\pagestyle{{empty}}")
    found = " ".join(text for _, text in contents(parsed(pdf, tmp_path, effort="auto")))
    assert found == f"{PROSE} Then ${written or typed}$ holds. {PROSE}"


def test_a_minus_is_no_bullet(tmp_path):
    lines = "".join(f"<p>{sign} cm at the berth.</p>" for sign in ("- 5", "+ 3", "– 12"))
    assert "– 12 cm" in markdown(chromium_pdf(tmp_path, f'<meta charset="utf-8"><p>{PROSE}</p>{lines}'), tmp_path)


def test_a_sentence_that_names_a_table_is_no_caption(tmp_path):
    body = f"{PROSE}\n\nTable 2 shows that the tide is high. {PROSE}\n\nFigure 3 compares both ports. {PROSE}"
    pdf = latex_pdf(tmp_path, body, r"\pagestyle{empty}")
    assert [kind for kind, _ in contents(parsed(pdf, tmp_path, effort="auto"))] == ["text"] * 3


@pytest.mark.parametrize("width", ["auto", "100%"])
def test_the_lines_of_a_cell_are_one_row(tmp_path, width):
    rows = "<tr><th>Boat<th>Fees<th>Year<tr><td>Gull<td>100<br>200<br>300<td>2021<br>2022<br>2023"
    rows += "<tr><td>Tern<td>400<td>2024"
    html = f"<p>{PROSE}</p><table border=1 cellspacing=0 cellpadding=5 width={width}>{rows}</table>"
    found = texts(table_of(parsed(chromium_pdf(tmp_path, html), tmp_path, effort="auto")))
    assert found[1:] == [["Gull", "100 200 300", "2021 2022 2023"], ["Tern", "400", "2024"]]


def test_a_heading_over_several_columns_is_in_its_table(tmp_path):
    body = r"""\begin{tabular}{lrrrr}\toprule & \multicolumn{2}{c}{Three months} & \multicolumn{2}{c}{Nine months} \\
        \cmidrule(lr){2-3}\cmidrule(lr){4-5} Item & 2024 & 2025 & 2024 & 2025 \\\midrule
        Berths & 1,200 & 1,350 & 3,410 & 3,980 \\ Cranes & 410 & 388 & 1,020 & 1,114 \\\bottomrule\end{tabular}"""
    pdf = latex_pdf(tmp_path, f"{PROSE}\n\n\\medskip{body}", r"\usepackage{booktabs}")
    first = table_of(parsed(pdf, tmp_path, effort="auto"))[0]
    assert [(cell.text, cell.colspan) for cell in first] == [("", 1), ("Three months", 2), ("Nine months", 2)]
