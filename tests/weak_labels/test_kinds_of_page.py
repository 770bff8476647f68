"""Labels of what is not a plain paragraph: other scripts and engines, slides, forms, books, code and tables."""

from pathlib import Path

import pyarrow.parquet as pq
import pymupdf
import pytest

from pagefork import Document, PageforkError
from pagefork.dataset.reader import Dataset
from pagefork.formats.table import from_html
from pagefork.page import FURNITURE
from tests.support.samples import document, label, tar, write_dataset

REPORTED = Path(__file__).resolve().parents[3] / "shared/data/mislabelled"
GUESSED = "the front matter is guessed from its type, in block 1"


def said(source, problems=()):
    """Each block as its category and content. A table is rows of cells, with `#` before a header."""
    pages = [page for page, _ in label(source).pages]
    assert tuple(problem for page in pages for problem in page.problems) == problems
    blocks = [block for page in pages for block in page.blocks if block.category not in FURNITURE]
    return [f"{b.category}: {cells(b.content) if b.category == 'tabular' else b.content}" for b in blocks]


def cells(html):
    return " / ".join("|".join("#" * cell.is_header + cell.text for cell in row) for row in from_html(html))


def in_class(name, body, preamble=""):
    return document(body, preamble).replace("{article}", f"{{{name}}}")


RIGHT = {
    "arabic-reversed": ["text: كتب الولد درس اليوم"],
    "beamer-heading": [
        "heading: Two options",
        "heading: Repair",
        "text: Cheap now.",
        "item: 1 Patch the basin",
        "item: 2 Swap belts",
        "text: Replace it.",
    ],
    "beamer-navigation": ["heading: Answer", "text: We save water."],
    "chinese-spaces": None,
    "decimal-cells": ["tabular: Cash|-17.25 / Stock|3.50", "tabular: Loans|4.25 / Bonds|13.50"],
    "exam-blanks": ["title: Physics Quiz", "text: Name: ____", "item: 1. Water boils at ____ degrees."],
    "index-missing": ["text: A pump lifts water.", "heading: Index", "item: pump, 1"],
    "listing-minus": ["code: n = a - b * c"],
    "lua-garbage": ["text: The total is 42 units."],
    "neighbour-math": [
        r"tabular: $a/b$|$a/\sqrt{b}$ / 1|2",
        r"tabular: $y$|$\tilde{y}$ / 1|2",
        "tabular: $z^{2}$|$z_{2}$ / 1|2",
    ],
    "part-as-text": [
        "heading: Chapter 1 Start",
        "text: Hello.",
        "heading: Part I Basics",
        "heading: Chapter 2 Water",
        "text: It flows.",
    ],
    "revtex-footnote": [
        "title: On Pumps",
        "author: Mira Holt$^{*}$",
        "affiliation: Mill University",
        "heading: Abstract",
        "text: Pumps lift water.",
        "text: Body text.",
        "footnote: $^{*}$ mira@example.org",
    ],
    "table-as-text": [r"tabular: $p+q$|$r^{2}$ / $\frac{1}{2}$|12"],
}


@pytest.mark.skipif(not REPORTED.is_dir(), reason="the reported files are not here")
@pytest.mark.parametrize("name", RIGHT)
def test_a_reported_file_is_right(name):
    source = (REPORTED / f"{name}.tex").read_text()
    right = RIGHT[name] or [f"text: {source.splitlines()[1]}"]  # Its one paragraph is right as it was typed.
    assert said(source, (GUESSED,) if name == "exam-blanks" else ()) == right


CHINESE = "河水把泥沙带到海里，海浪又把其中一部分送回岸边，过了20年，New Delta 的面积是$x^{2}$平方公里，还在扩大。"
JAPANESE = "川は土砂を海へ運び、波はその一部を岸へ戻します。Deltaの面積は二十年のあいだに大きくなりました。"
HEBREW = "הנהר (בחורף) נושא 3.14 טון אל New Delta בכל יום $x^{2}+y$ ועוד. " * 3 + "שָׁלוֹם."
ARABIC = "يحمل النهر (في الشتاء) 25 طنا إلى New Delta كل يوم $a+b$ ولا يتوقف الماء الكثير. " * 3 + "نَهَرٌ."
SCRIPTS = {
    "chinese": (in_class("ctexart", CHINESE), CHINESE),
    "chinese in pdflatex": (
        document(rf"\begin{{CJK*}}{{UTF8}}{{gbsn}}{CHINESE[:21] * 3}\end{{CJK*}}", r"\usepackage{CJKutf8}"),
        CHINESE[:21] * 3,
    ),
    "japanese in lualatex": (in_class("ltjsarticle", JAPANESE), JAPANESE),
    "russian": (
        document("Река несёт ил в море.", r"\usepackage[T2A]{fontenc}\usepackage[russian]{babel}"),
        "Река несёт ил в море.",
    ),
    "hebrew": (
        document(
            HEBREW.replace("New Delta", r"\textenglish{New Delta}"),
            r"\usepackage{polyglossia}\setmainlanguage{hebrew}\setotherlanguage{english}"
            r"\newfontfamily\hebrewfont[Script=Hebrew]{David CLM}",
        ),
        HEBREW,
    ),
    "arabic in lualatex": (
        "% !TeX program = lualatex\n"
        + document(
            ARABIC[:-9],
            r"\usepackage[bidi=basic,english]{babel}\babelprovide[import,main]{arabic}\babelfont{rm}{Amiri}",
        ),
        ARABIC[:-9].strip(),
    ),
    "hindi": (
        document("नदी किनारे की मिट्टी।", r"\usepackage{fontspec}\setmainfont{Shobhika-Regular.otf}[Script=Devanagari]"),
        "नदी किनारे की मिट्टी।",
    ),
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_words_are_as_typed_in_any_script(name):
    source, typed = SCRIPTS[name]
    assert said(source) == [f"text: {typed}"]


def test_the_structure_of_a_right_to_left_page():
    body = r"""\section{مقدمه}یک متن\footnote{پانویس کوتاه} است.\begin{equation}a=b\end{equation}
        \begin{enumerate}\item یک دو\end{enumerate}\begin{tabular}{rr}نام&سن\\\hline رود&12\end{tabular}"""
    assert said(document(body, r"\usepackage{xepersian}\settextfont{Amiri}")) == [
        "heading: ۱ مقدمه", "text: یک متن$^{۱}$ است.", "formula: a=b", "formula_number: (۱)", "item: ۱. یک دو",
        "tabular: #نام|#سن / رود|۱۲", "footnote: $^{۱}$پانویس کوتاه",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("source", "engine"),
    [
        (in_class("jsarticle", "川"), "pLaTeX"),
        (in_class("ujarticle", "川"), "upLaTeX"),
        (tar({"a.tex": in_class("mine", "川"), "mine.cls": r"\NeedsTeXFormat{pLaTeX2e}"}), "pLaTeX"),
        (tar({"a.tex": r"Silt.\bye"}), "plain TeX"),
        (tar({"a.tex": r"\starttext Silt.\stoptext"}), "ConTeXt"),
    ],
)
def test_a_paper_for_another_engine_is_refused_by_its_name(source, engine):
    with pytest.raises(PageforkError, match=f"written for {engine}, "):
        label(source)


def test_a_slide_gives_one_page_and_its_theme_no_block():
    body = r"""\section{Rivers}\begin{frame}{Steps}\begin{itemize}\item Flow\pause\item Settle\end{itemize}\pause
        \begin{alertblock}{Mind}The tide.\end{alertblock}\end{frame}\begin{frame}{End}Done.\end{frame}"""
    source = in_class("beamer", body, r"\usetheme{Warsaw}")
    assert said(source) == [
        "heading: Steps", "item: Flow", "item: Settle", "heading: Mind", "text: The tide.", "heading: End",
        "text: Done.",
    ]  # fmt: skip
    paper = label(source)
    assert [page.page_index for page, _ in paper.pages] == [0, 1]
    assert ["tide" in page.get_text() for page in pymupdf.open(stream=paper.pdf)] == [True, False]


@pytest.mark.parametrize("style", ["article", "amsart", "scrbook"])
def test_parts_contents_and_an_index(style):
    body = r"\tableofcontents\part{Water}\section{Silt}It sinks.\index{silt}\printindex"
    found = said(in_class(style, body, r"\usepackage{makeidx}\makeindex" if style != "amsart" else r"\makeindex"))
    found = [line for line in found if not line.startswith("item: Index")]  # One class lists its index in the contents.
    assert [line.partition(":")[0] for line in found] == [
        "heading",
        "item",
        "item",
        "heading",
        "heading",
        "text",
        "heading",
        "item",
    ]
    assert found[3].endswith("Water") and found[-1].startswith("item: silt, ")
    assert ". ." not in found[2]


def test_blanks_have_a_mark_and_underlined_words_have_none():
    body = r"""Name: \hrulefill\par Sign \rule{3cm}{.4pt} or \underline{\hspace{2cm}},
        \underline{not} $x=\underline{\quad}$.

        Date \dotfill\par\noindent\rule{\textwidth}{.4pt}"""
    assert said(document(body)) == [
        "text: Name: ____",
        r"text: Sign ____ or ____, not $x=\underline{\quad}$.",
        "text: Date ____",
    ]


def test_emphasis_reaches_a_datasets_marks_and_its_markdown(tmp_path):
    body = r"It costs \sout{400} 250, \textbf{not $x$ more}, \emph{really}. \textbf{\emph{Both}} 2*3."
    paper = label(document(body, r"\usepackage[normalem]{ulem}"))
    write_dataset(tmp_path, {"paper": paper})
    (page,) = Dataset(str(tmp_path)).labels()
    assert page == paper.pages[0][0]
    assert page.blocks[0].content == "It costs 400 250, not $x$ more, really. Both 2*3."
    markdown = "It costs ~~400~~ 250, **not $x$ more**, *really*. ***Both*** 2\\*3.\n"
    assert pq.read_table(tmp_path / "pages")["markdown"].to_pylist() == [markdown] == [Document((page,)).to_markdown()]


def test_code_is_as_typed():
    code = "int f(int *a) {\n    if (a  -  1 <= ~b) {\n        puts(\"x  $y$ ^\");\n\n    }\n    return 'c';\n}"
    body = f"\\begin{{lstlisting}}[language=C]\n{code}\n\\end{{lstlisting}}\nUse \\lstinline{{a-b*c}} or \\verb|'d'|."
    assert said(document(body, r"\usepackage{listings}")) == [f"code: {code}", "text: Use a-b*c or 'd'."]


def test_what_is_broken_at_a_lines_end_is_whole():
    body = r"See \url{https://example.org/river-silt}, the sum and\linebreak $\sum_i x$, and \pmb{bold}."
    preamble = r"\usepackage{amsmath}\usepackage[hyphens]{url}\textwidth=7cm\raggedright"
    assert said(document(body, preamble)) == [
        r"text: See https://example.org/river-silt, the sum and $\sum_{i}x$, and bold."
    ]


TABLES = {
    "booktabs": (
        "booktabs",
        r"{lrr}\toprule&\multicolumn{2}{c}{Size}\\\cmidrule{2-3}Tree&Old&New\\\midrule Ash&1&2\\\bottomrule",
        "#|#Size / #Tree|#Old|#New / Ash|1|2",
    ),
    "a grid": ("array", r"{|l|l|}\hline Tree&Size\\\hline Ash&1\\\hline Elm&2\\\hline", "#Tree|#Size / Ash|1 / Elm|2"),
    "a grid with no header": (
        "array",
        r"{|l|l|}\hline Oak&3\\\hline Ash&1\\\hline Elm&2\\\hline",
        "Oak|3 / Ash|1 / Elm|2",
    ),
    "a rule between groups": (
        "array",
        r"{ll}Oak&3 m\\Ash&1 m\\\hline Elm&2 m\\Yew&4 m",
        "Oak|3 m / Ash|1 m / Elm|2 m / Yew|4 m",
    ),
    "a grid of terms": (
        "array",
        r"{|l|l|}\hline Oak&A tall tree\\\hline Ash&A pale tree\\\hline Elm&A rare tree\\\hline",
        "Oak|A tall tree / Ash|A pale tree / Elm|A rare tree",
    ),
    "a bold row": ("array", r"{ll}\bfseries Tree&\bfseries Size\\Ash&1", "#Tree|#Size / Ash|1"),
    "siunitx": ("siunitx", r"{lSr@{$\pm$}l}a&-1.25&1&2\\b&13.5&30&4", "a|-1.25|1±2 / b|13.5|30±4"),
    "dcolumn": (
        "dcolumn",
        r"{lD{.}{.}{2.4}r@{,}l}a&-1.5^{**}&3&25\\b&(0.45)&\multicolumn{2}{c}{7}",
        "a|$-1.5^{**}$|3,25 / b|(0.45)|7",
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_headers_and_decimal_columns(name):
    package, body, expected = TABLES[name]
    assert said(document(rf"\begin{{tabular}}{body}\end{{tabular}}", rf"\usepackage{{{package}}}")) == [
        f"tabular: {expected}"
    ]


def test_tabularray_and_a_bare_halign_have_cells():
    body = r"""\begin{longtblr}[caption={Trees}]{colspec={lll},hline{2}={solid}}
        Name & \SetCell[c=2]{c} Both & \\ \SetCell[r=2]{l} Ash & $x^2$ & 1 \\ & $x_2$ & 2 \end{longtblr}
        $$\vbox{\halign{#\hfil&&\quad #\cr a&\multispan2 bc\cr \omit d&e&f\cr}}$$"""
    assert said(document(body, r"\usepackage{tabularray}")) == [
        "table_caption: Table 1: Trees", "tabular: #Name|#Both / Ash|$x^{2}$|1 / $x_{2}$|2", "tabular: a|bc / d|e|f",
    ]  # fmt: skip


def test_a_formula_keeps_the_bold_that_a_macro_gives_it():
    preamble = r"""\usepackage{amsmath,ifthen}\def\vec#1{\mbox{\boldmath$\textstyle#1$}}
        \newcommand{\E}[1][]{\ifthenelse{\equal{#1}{}}{E}{E_{#1}}}"""
    body = r"So $\E\vec{h} + \E[k]x$ and {\boldmath$y$} here."
    assert said(document(body, preamble)) == [r"text: So $E\boldsymbol{h}+E_{k}x$ and $\boldsymbol{y}$ here."]


def test_a_paragraph_stays_whole_around_a_box_with_paragraphs_of_its_own():
    words = "Rivers carry silt to the sea, and the sea gives a little of it back. " * 3
    body = rf"So\vadjust{{\vbox to0pt{{\noindent\hbox{{}}\par\vss}}}} {words}"
    assert said(document(body, r"\hyphenpenalty=10000")) == [f"text: So {words.strip()}"]


def test_each_number_is_in_an_equation_with_its_own_lines():
    body = r"\begin{align} a &= b \\ c &= d \nonumber \\ &= e \end{align}"
    ((page, _),) = label(document(body, r"\usepackage{amsmath}")).pages
    assert [block.content for block in page.blocks[:4]] == [
        "a=b",
        "(1)",
        r"\begin{aligned}c&=d\\&=e\end{aligned}",
        "(2)",
    ]
    parents = [block.parent for block in page.blocks[:4]]
    assert parents[0] == parents[1] != parents[2] == parents[3]


@pytest.mark.parametrize(
    ("style", "front"),
    [
        ("article", r"\author{First Example\\Silt Works\\first@example.org \and"
            r" Second Example\\Mill University}\date{}"),
        ("IEEEtran", r"\author{\IEEEauthorblockN{First Example}\IEEEauthorblockA{Silt Works\\first@example.org}\and"
            r"\IEEEauthorblockN{Second Example}\IEEEauthorblockA{Mill University}}"),
    ],
)  # fmt: skip
def test_authors_are_parted_from_their_affiliations(style, front):
    source = in_class(style, r"\maketitle Text.", r"\title{On Silt}" + front)
    assert said(source.replace("[]{IEEEtran}", "[conference]{IEEEtran}")) == [
        "title: On Silt", "author: First Example", "affiliation: Silt Works first@example.org",
        "author: Second Example", "affiliation: Mill University", "text: Text.",
    ]  # fmt: skip


def test_an_abstracts_heading_and_a_notice_in_a_float_are_what_they_are():
    body = r"""\maketitle\begin{abstract}Rivers carry silt to the sea, and the sea gives a little of it back.
        \end{abstract}\begin{figure}[b]\footnotesize Preprint, under review.\end{figure}\section{Rivers}"""
    preamble = r"\title{On Silt}\author{An example paper}\date{}"
    preamble += r"\renewenvironment{abstract}{\noindent\textbf{Abstract}\\}{\par}"
    assert [line.partition(":")[0] for line in said(document(body, preamble))] == [
        "title", "author", "heading", "text", "heading", "footnote",
    ]  # fmt: skip


def test_blackboard_letters_are_not_bold_and_a_kerned_letter_keeps_its_space():
    body = r"Take $\mathbb{R}$-spaces over $\Bbbk$."
    assert said(document(body, r"\usepackage{amssymb}")) == [f"text: {body}"]
    narrow = r"\spaceskip=0.19em Each request in $T$ is one of $T$."
    assert said(document(narrow, r"\usepackage{libertine}\usepackage[libertine]{newtxmath}")) == [
        "text: Each request in $T$ is one of $T$."
    ]


def test_a_plain_heading_of_the_references_and_an_item_that_opens_with_a_fraction():
    body = r"""\begin{itemize}\item $\frac{\frac{\bar{m}}{9}}{\sin m + \ln p + \ln q}$\end{itemize}
        \centerline{}\noindent REFERENCES\par\def\section*#1{}
        \begin{thebibliography}{9}\bibitem{a} On silt.\end{thebibliography}"""
    assert [line.partition(":")[0] for line in said(document(body))] == ["item", "heading", "reference"]


def test_text_on_shading_has_the_box_that_it_has_on_paper():
    boxes = [
        label(document(rf"\noindent\colorbox{{{colour}}}{{\parbox{{4cm}}{{a canoe}}}}", r"\usepackage{xcolor}"))
        .pages[0][0]
        .blocks[0]
        .bbox
        for colour in ("white", "blue!15")
    ]
    assert boxes[1] == pytest.approx(boxes[0], abs=0.001)


def test_a_display_that_a_class_sets_in_a_list_is_a_formula():
    preamble = r"""\makeatletter\def\equation{\refstepcounter{equation}\trivlist\item[]\leavevmode
        \hbox to\linewidth\bgroup$\displaystyle\quad}\def\endequation{$\hfil\@eqnnum\egroup\endtrivlist}\makeatother"""
    body = r"So \begin{equation}a^2 = b\end{equation} and \[c\]"
    for source in (document(body, preamble), document(body, options="fleqn")):
        assert said(source) == ["text: So", "formula: a^{2}=b", "formula_number: (1)", "text: and", "formula: c"]


def test_a_sentence_that_quotes_more_arabic_than_it_has_words_is_read_from_the_left():
    preamble = r"\usepackage{polyglossia}\setmainlanguage{english}\setotherlanguage{arabic}"
    preamble += r"\newfontfamily\arabicfont[Script=Arabic]{Amiri}"
    assert said(document(r"So \textarabic{كتب الولد درس اليوم} ends.", preamble)) == [
        "text: So كتب الولد درس اليوم ends."
    ]


def test_an_identifier_whose_signs_are_spaced_out_is_one_word():
    body = r"\Urlmuskip=4mu See \url{hep-ph/9806259} and \url{1203.0282} now."
    assert said(document(body, r"\usepackage{url}")) == ["text: See hep-ph/9806259 and 1203.0282 now."]
