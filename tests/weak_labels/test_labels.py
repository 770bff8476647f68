"""What the labeller finds on pages whose source we wrote."""

import io
import re
import subprocess

import numpy as np
import pymupdf
import pytest
from PIL import Image

from tests.support.samples import EPS, EXAMPLES, document, label

FILLER = "Rivers carry silt to the sea, and the sea gives a little of it back. " * 12


def blocks(paper):
    assert [page.problems for page, _ in paper.pages] == [()] * len(paper.pages)
    return [block for page, _ in paper.pages for block in page.blocks if block.category != "page_number"]


def contents(source):
    return [(block.category, block.content) for block in blocks(label(source))]


@pytest.fixture(scope="module")
def pendulum():
    return label(EXAMPLES / "pendulum")


@pytest.fixture(scope="module")
def sorting():
    return label(EXAMPLES / "sorting")


def test_one_column(pendulum):
    found = blocks(pendulum)
    assert " ".join(block.category for block in found) == (
        "title author heading text heading text formula formula_number text heading text item item "
        "table_caption tabular heading text footnote graphic figure_caption"
    )
    assert found[0].content == "How Wide Is a Small Swing?"
    assert found[6].content == r"\ddot{\theta}+\frac{g}{\ell}\sin\theta=0."
    assert found[7].content == "(1)"
    assert found[8].continues
    assert (
        "Equation (1) then describes a harmonic oscillator, whose period $T_{0}=2\\pi\\sqrt{\\ell/g}$"
        in found[8].content
    )
    assert found[14].content.startswith(
        '<table><tr><th></th><th colspan="2">Ratio $T/T_{0}$</th></tr><tr><th>Angle</th>'
    )
    assert found[17].content == "$^{1}$The rod is taken to have no mass."


def test_two_columns(sorting):
    found = blocks(sorting)
    assert " ".join(block.category for block in found) == (
        "title author tabular table_caption heading text text formula formula_number formula formula_number text "
        "heading text heading text item item item text code heading reference"
    )
    assert [block.bbox.x0 > 0.5 for block in found[2:]] == [False] * 12 + [True] * 9
    assert [block.level for block in found if block.category == "heading"] == [1, 2, 1, 1]
    assert [block.content for block in found[7:11]] == [
        r"k\geq\log_{2}n!",
        "(1)",
        r"\geq n\log_{2}n-1.443\,n,",
        "(2)",
    ]
    assert "in every textbook [1], and" in found[11].content
    assert found[2].content.startswith(
        '<table><tr><th rowspan="2">Items</th><th colspan="2">Comparisons</th></tr><tr><th>Bound</th>'
    )
    assert found[20].content == "for key in keys:\n    bins[key] += 1"


def test_boxes_are_tight_and_hold_all_ink(pendulum, sorting):
    for page, png in (*pendulum.pages, *sorting.pages):
        ink = np.asarray(Image.open(io.BytesIO(png)).convert("L")) < 250
        left = ink.copy()
        for block in page.blocks:
            x0, y0, x1, y1 = np.round(np.array(block.bbox) * np.tile(ink.shape[::-1], 2)).astype(int)
            inside = ink[y0:y1, x0:x1]
            assert all(edge.any() for edge in (inside[0], inside[-1], inside[:, 0], inside[:, -1])), block
            left[y0:y1, x0:x1] = False
        assert left.any(axis=1).sum() <= 2  # the rule above footnotes


def test_synctex_names_the_file_and_line():
    found = blocks(label(EXAMPLES / "tides"))
    lines = (EXAMPLES / "tides/body.tex").read_text().splitlines()
    paragraphs = [block for block in found if block.category == "text"]
    assert len(paragraphs) == 4
    for block in paragraphs:
        assert block.source.file == "body.tex"
        assert lines[block.source.line - 1] in block.content


def test_a_paragraph_split_by_columns_pages_floats_and_footnotes():
    figure = r"\begin{figure}[t]\centering\fbox{A box}\caption{On top.}\end{figure}"
    body = f"{FILLER}\\footnote{{Below.}} {FILLER * 5}{figure} {FILLER * 5}"
    found = blocks(label(document(body, r"\hyphenpenalty=10000", "twocolumn")))
    pieces = [block for block in found if "Rivers" in block.content]
    assert len(pieces) >= 3
    assert [block.continues for block in pieces] == [False] + [True] * (len(pieces) - 1)
    assert " ".join(block.content for block in pieces).replace(" $^{1}$", "") == (FILLER * 11).strip()
    assert {("footnote", "$^{1}$Below."), ("figure_caption", "Figure 1: On top.")} < {
        (block.category, block.content) for block in found
    }


def test_structure_behind_macros_and_a_local_style(tmp_path):
    (tmp_path / "mine.sty").write_text(
        r"\def\be{\begin{eqnarray}}\def\ee{\end{eqnarray}}\newcommand{\norm}[2][2]{\|#2\|_#1}"
        r"\newenvironment{steps}{\begin{enumerate}}{\end{enumerate}}\DeclareMathOperator{\tr}{tr}"
    )
    body = "\n".join(
        [r"So", r"\be", r"\label{a}", r"\norm{x}\!\! &=& \tr A \hspace{1em}\nonumber\\ &<& \norm[1]{y}", r"\ee"]
    )
    body += r"\begin{steps}\item Go.\end{steps} Then $$z^2 \eqno(7)$$ ends it."
    (tmp_path / "main.tex").write_text(document(body, r"\usepackage{amsmath,mine}"))
    assert contents(tmp_path) == [
        ("text", "So"),
        ("formula", r"\begin{aligned}\|x\|_{2}&=\operatorname{tr}A\\&<\|y\|_{1}\end{aligned}"),
        ("formula_number", "(1)"),
        ("item", "1. Go."),
        ("text", "Then"),
        ("formula", "z^{2}"),
        ("formula_number", "(7)"),
        ("text", "ends it."),
    ]


def test_displays_that_breqn_breaks():
    long = "+".join(f"a_{{{n}}}" for n in range(30))
    body = rf"""So \begin{{dmath}} x = {long} \end{{dmath}} and \begin{{dmath*}} y = z^2 \end{{dmath*}} Then
        \begin{{dgroup*}} \begin{{dmath}} u = 1 \end{{dmath}} \begin{{dmath}} v = 2 \end{{dmath}} \end{{dgroup*}}
        ends it."""
    assert contents(document(body, r"\usepackage{amsmath,breqn}")) == [
        ("text", "So"),
        ("formula", f"x={long}"),
        ("formula_number", "(1)"),
        ("text", "and"),
        ("formula", "y=z^{2}"),
        ("text", "Then"),
        ("formula", "u=1"),
        ("formula_number", "(2)"),
        ("formula", "v=2"),
        ("formula_number", "(3)"),
        ("text", "ends it."),
    ]


@pytest.mark.parametrize(
    ("typed", "printed"), [(r"\url{https://a.org/b}", "$^{1}$https://a.org/b"), ("$x=y$", "$^{1}x=y$")]
)
def test_a_footnote_with_no_words_keeps_its_mark_raised(typed, printed):
    assert contents(document(rf"So\footnote{{{typed}}}", r"\usepackage{url}"))[-1] == ("footnote", printed)


@pytest.mark.parametrize("style", ["amsart", "acmart"])
def test_footnote_marks_are_raised_in_the_classes_of_the_ams(style):
    source = document(r"So\footnote{Below.} on.", r"\pagestyle{empty}").replace("{article}", f"{{{style}}}")
    assert {("text", "So$^{1}$ on."), ("footnote", "$^{1}$Below.")} <= set(contents(source))


def test_formulas_with_the_same_letters_are_told_apart():
    body = r"First $x_{i}$, later $x^{i}$, and at last $\bar{x}_{i}$ or $X_{i}$."
    assert contents(document(body)) == [("text", body)]


def test_a_prime_is_not_lost_to_the_same_formula_without_it():
    cells = ["Curve $f(x)$", "$f'(x)$", "$f(x)$", "$f''(x)$", r"$f^\prime(x)$"]
    ((_, table),) = contents(document(rf"\begin{{tabular}}{{lllll}}{' & '.join(cells)}\end{{tabular}}"))
    assert [cell.count("'") + cell.count("prime") for cell in table.split("<td>")[1:]] == [0, 1, 0, 2, 1]


def test_front_matter_with_marks_a_thanks_and_an_indented_abstract():
    preamble = r"\usepackage{hyperref}\title{Silt and Sand}\author{An example paper$^\dagger$\thanks{Made up.}}\date{}"
    body = r"\maketitle\begin{list}{}{}\item[] Only indented.\end{list}"
    assert contents(document(body, preamble)) == [
        ("title", "Silt and Sand"),
        ("author", r"An example paper$^{\dagger}{}^{*}$"),
        ("text", "Only indented."),
        ("footnote", "$^{*}$Made up."),
    ]


def test_words_between_the_lines_of_a_display():
    body = r"\begin{align*} a &= b \\ \intertext{so that} c &= d \end{align*} \[ \sum_{\substack{i \\ j}} x \]"
    assert contents(document(body, r"\usepackage{amsmath}")) == [
        ("formula", "a=b"),
        ("text", "so that"),
        ("formula", "c=d"),
        ("formula", r"\sum_{\substack{i\\j}}x"),
    ]


@pytest.mark.parametrize("preamble", ["", r"\usepackage{titlesec}"])
def test_a_heading_that_runs_in_is_part_of_its_paragraph(preamble):
    body = "\\section*{Silt} \\paragraph{Fine.} It floats.\n\nThen sinks."
    assert contents(document(body, preamble)) == [
        ("heading", "Silt"),
        ("text", "Fine. It floats."),
        ("text", "Then sinks."),
    ]


def test_a_listing_in_fixed_columns_keeps_its_words():
    body = "\\begin{lstlisting}\nif silt:\n    print(size)\n\\end{lstlisting}"
    ((category, code),) = contents(document(body, r"\usepackage{listings}"))
    assert (category, code.split()) == ("code", ["if", "silt:", "print(size)"])


def test_minted_needs_no_shell_escape():
    body = "\\begin{minted}{python}\nprint(size)\n\\end{minted}"
    assert contents(document(body, r"\usepackage{minted}")) == [("code", "print(size)")]


def test_a_listing_does_not_derail_the_source():
    body = "\\begin{verbatim}\n$ 5 % { \\end{document}\n\\end{verbatim}\nIt costs \\$3 or $n^2$."
    assert contents(document(body)) == [("code", "$ 5 % { \\end{document}"), ("text", r"It costs \$3 or $n^{2}$.")]


def test_words_are_as_printed():
    body = r"\hsize=4cm\noindent Erd\H{o}s, na\"ive fa\c{c}ade, office. Incomprehensibilities of a well-known kind."
    assert contents(document(body)) == [
        ("text", "Erdős, naïve façade, office. Incomprehensibilities of a well-known kind.")
    ]


def test_a_scaled_table_with_citations_and_dashes():
    rows = r"Name & Ref & Size \\ Alder & \cite{a} & -- \\ Birch & -- & 12 \\"
    body = rf"\resizebox{{4cm}}{{!}}{{\begin{{tabular}}{{lcr}}{rows}\end{{tabular}}}}"
    body += r"\begin{thebibliography}{9}\bibitem{a} Trees.\end{thebibliography}"
    cells = [["Name", "Ref", "Size"], ["Alder", "[1]", "–"], ["Birch", "–", "12"]]
    html = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in cells)
    assert contents(document(body, r"\usepackage{graphicx}"))[0] == ("tabular", f"<table>{html}</table>")


def test_a_clipped_eps_figure_has_the_box_that_shows(tmp_path):
    (tmp_path / "wide.eps").write_text(EPS)
    body = r"\includegraphics[trim=0 0 100 0,clip]{wide.eps}"
    (tmp_path / "main.tex").write_text(document(body, r"\usepackage{graphicx}"))
    paper = label(tmp_path)
    (graphic,), page = blocks(paper), paper.pages[0][0]
    assert (graphic.category, graphic.content) == ("graphic", None)
    assert (graphic.bbox.width * page.width, graphic.bbox.height * page.height) == pytest.approx((100, 100), abs=1.5)


def test_a_landscape_page_is_measured_as_displayed():
    paper = label(document(r"\begin{landscape}A wide page.\end{landscape}", r"\usepackage{pdflscape}"))
    (text,), page = blocks(paper), paper.pages[0][0]
    assert text.content == "A wide page."
    assert page.width > page.height
    assert text.bbox.x1 < 0.3 and text.bbox.y1 < 0.3


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        (
            r"\expandafter\def\csname hidden\endcsname{abc} So $\sqrt{1\hidden}$",
            "a formula's source was not found, in block 1",
        ),
        (r"\begin{table}\caption{A}Only words.\end{table}", "a table's caption has no table, in block 1"),
        (r"Some words here.\par\vspace{-12pt}Other words.", "two blocks overlap, in blocks 1 and 2"),
        (
            r"So.\par It is \unknown{tex.print(42)}.",
            "TeX printed source after an error: Undefined control sequence, in block 2",
        ),
        (
            r"\begin{nothing}{x}\end{nothing}",
            "TeX printed source after an error: Environment nothing undefined, in block 1",
        ),
        (
            r"\begin{tabular}{ll}a&\includegraphics[height=9pt]{example-image}\end{tabular}",
            "a cell holds only a picture, in block 1",
        ),
        (r"{\LARGE On Silt\par}Rivers carry silt to the sea.", "the front matter is guessed from its type, in block 1"),
        (r"So $a\includegraphics[height=6pt]{example-image}b$.", "a formula has a sign that is a drawing, in block 1"),
    ],
)
def test_a_doubtful_page_says_why(body, problem):
    assert label(document(body, r"\usepackage{graphicx}")).pages[0][0].problems[0] == problem


def tree(paper):
    """Each block's category, after those of its containers."""
    paths = []
    for page, _ in paper.pages:
        assert not page.problems
        regions = {region.id: region for region in page.regions}
        for region in (block for block in page.blocks if block.category != "page_number"):
            path = region.category
            while region.parent is not None:
                region = regions[region.parent]
                path = f"{region.category}/{path}"
            paths.append(path)
    return " ".join(paths)


IMAGE = r"\includegraphics[width=3cm]{example-image}"
PAIR = r"\begin{tabular}{ll}a&b\\c&d\end{tabular}"
SUBFIGURES = "figure/figure/graphic figure/figure/figure_caption " * 2 + "figure/figure_caption"
ALGORITHM = r"\begin{algorithm}\caption{Sort.}\begin{algorithmic}\State $a\gets 1$\end{algorithmic}\end{algorithm}"


def figure(body):
    return rf"\begin{{figure}}[h]{body}\caption{{All.}}\end{{figure}}"


STRUCTURES = {
    "subcaption": (
        "subcaption",
        figure(rf"\begin{{subfigure}}{{4cm}}{IMAGE}\caption{{A}}\end{{subfigure}}" * 2),
        SUBFIGURES,
    ),
    "subfig": ("subfig", figure(rf"\subfloat[A]{{{IMAGE}}} " * 2), SUBFIGURES),
    "subfigure": ("subfigure", figure(rf"\subfigure[A]{{{IMAGE}}} " * 2), SUBFIGURES),
    "a table that arranges figures": (
        "",
        figure(rf"\begin{{tabular}}{{cc}}{IMAGE}&{IMAGE}\\(a)&(b)\end{{tabular}}"),
        "figure/graphic " * 2 + "figure/figure_caption " * 2 + "figure/figure_caption",
    ),
    "a table beside a figure": (
        "caption",
        rf"\begin{{figure}}\begin{{minipage}}{{5cm}}{PAIR}\captionof{{table}}{{A}}\end{{minipage}}"
        rf"\begin{{minipage}}{{5cm}}{IMAGE}\caption{{B}}\end{{minipage}}\end{{figure}}",
        "table/tabular table/table_caption figure/graphic figure/figure_caption",
    ),
    "algorithmicx": ("algorithm,algpseudocode", ALGORITHM, "figure/figure_caption figure/code"),
    "algorithmicx with caption": ("caption,algorithm,algpseudocode", ALGORITHM, "figure/figure_caption figure/code"),
    "algorithm2e": (
        "algorithm2e",
        r"\begin{algorithm}\While{$x$}{go\;}\caption{Loop.}\end{algorithm}",
        "figure/code figure/figure_caption",
    ),
    "a listing from a file": (
        "listings",
        "\\begin{filecontents*}{a.py}\nx = 1\n\\end{filecontents*}\n\\lstinputlisting[caption=A]{a.py}",
        "figure/figure_caption figure/code",
    ),
    "theorem and quotation": (
        "amsthm",
        r"\newtheorem{claim}{Claim}\begin{claim}It holds.\end{claim}\begin{quote}So.\end{quote}",
        "text text",
    ),
    "framed text": (
        "tcolorbox,mdframed,tikz",
        rf"\begin{{tcolorbox}}Boxed.\end{{tcolorbox}}\begin{{mdframed}}Too.\end{{mdframed}}"
        rf"\tikz\node[draw,rounded corners,text width=9cm]{{{FILLER}}};",
        "text text text",
    ),
    "diagrams": (
        "tikz-cd,xypic",
        r"\[\begin{tikzcd}A\ar[r]&B\end{tikzcd}\]\begin{equation}\xymatrix{A\ar[r]&B}\end{equation}",
        "equation/graphic equation/graphic equation/formula_number",
    ),
    "a table in a display": ("", rf"\[{PAIR}\]", "equation/tabular"),
    "a table's notes": (
        "threeparttable",
        rf"\begin{{table}}\begin{{threeparttable}}\caption{{A}}{PAIR}"
        r"\begin{tablenotes}\item[a] B\end{tablenotes}\end{threeparttable}\end{table}",
        "table/table_caption table/tabular table/footnote",
    ),
    "three columns": ("multicol", rf"\begin{{multicols}}{{3}}{FILLER}\end{{multicols}}", "text text text"),
    "a wrapped figure": (
        "wrapfig",
        rf"\begin{{wrapfigure}}{{r}}{{4cm}}{IMAGE}\caption{{A}}\end{{wrapfigure}} {FILLER * 2}",
        "figure/graphic figure/figure_caption text text",
    ),
    "a wrapped figure in a paragraph": (
        "wrapfig",
        rf"\paragraph{{Silt.}}\begin{{wrapfigure}}{{r}}{{4cm}}{IMAGE}\caption{{A}}\end{{wrapfigure}} {FILLER * 2}",
        "figure/graphic figure/figure_caption text text",
    ),
    "line numbers": ("lineno", rf"\linenumbers {FILLER}", "header text"),
    "a note in the margin": ("", rf"Rivers\marginpar{{Aside.}} {FILLER}", "text footnote"),
    "abstract and bibliography": (
        "",
        r"\begin{abstract}Short.\end{abstract}\begin{thebibliography}{9}\bibitem{a}A.\end{thebibliography}",
        "abstract/heading abstract/text section/heading section/bibliography/reference",
    ),
}


@pytest.mark.parametrize("name", STRUCTURES)
def test_structure(name):
    packages, body, expected = STRUCTURES[name]
    assert tree(label(document(body, rf"\usepackage{{graphicx,{packages or 'amsmath'}}}"))) == expected


def test_front_matter_of_a_journals_class():
    front = r"\title{On Silt}\author{An example paper}\affiliation{Institute of Examples}\date{2 May 2020}"
    body = front + r"\begin{abstract}We study silt.\end{abstract}\keywords{silt, sand}\maketitle\section{Rivers}Text."
    source = document(body, options="showkeys").replace("article", "revtex4-2")
    assert tree(label(source)) == "title author affiliation date abstract/text keywords section/heading section/text"


def test_under_chapters_a_section_is_the_second_level():
    found = blocks(label(document(r"\chapter{Rivers}\section{Silt}").replace("article", "report")))
    assert [(block.content, block.level) for block in found] == [("Chapter 1 Rivers", 1), ("1.1 Silt", 2)]


def test_a_float_of_ieeetran_does_not_take_the_paragraph_that_it_interrupts():
    table = rf"\begin{{table}}[t]{PAIR}\caption{{A}}\end{{table}}"
    paper = label(document(f"{FILLER * 7}{table}{FILLER * 3}").replace("article", "IEEEtran"))
    assert tree(paper).startswith("text table/tabular table/table_caption text")


@pytest.mark.parametrize("turn", [0, 90])
def test_rows_columns_and_cells(turn):
    rows = r"\multirow{2}{*}{Name} & & \multicolumn{2}{c}{Both} \\ & & \alpha & b \\ \\ Alder & & \frac{1}{2} & \\"
    table = rf"\rotatebox{{{turn}}}{{\begin{{tabular}}{{ll>{{$}}c<{{$}}r}}{rows}\end{{tabular}}}}"
    ((page, _),) = label(document(table, r"\usepackage{graphicx,multirow,array}")).pages
    parts = [region for region in page.regions if region.parent == page.blocks[0].id]
    rows, columns, cells = (
        [part for part in parts if part.category == f"table_{kind}"] for kind in ("row", "column", "cell")
    )
    assert (len(rows), len(columns), page.problems) == (3, 3, ())
    assert [(cell.content, cell.rows, cell.columns) for cell in cells] == [
        ("Name", (0, 1), (0, 0)),
        ("Both", (0, 0), (1, 2)),
        (r"$\alpha$", (1, 1), (1, 1)),
        ("b", (1, 1), (2, 2)),
        ("Alder", (2, 2), (0, 0)),
        (r"$\frac{1}{2}$", (2, 2), (1, 1)),
        ("", (2, 2), (2, 2)),
    ]
    for cell in cells[2:]:
        assert cell.bbox.area and cell.bbox & rows[cell.rows[0]].bbox & columns[cell.columns[0]].bbox == cell.bbox
    assert not (rows[1].bbox & rows[2].bbox).area and not (columns[0].bbox & columns[1].bbox).area


def test_a_table_and_a_display_run_over_a_page():
    rows = "".join(rf"row & {n} \\" for n in range(60))
    table = rf"\begin{{longtable}}{{ll}}\caption{{Long}}\\ \endfirsthead Name & No \\ \endhead {rows}\end{{longtable}}"
    display = r"\begin{align*}" + r" \\ ".join(f"x_{{{n}}} &= 0" for n in range(40)) + r"\end{align*}"
    paper = label(document(table + display, r"\usepackage{longtable,amsmath}\allowdisplaybreaks"))
    assert tree(paper) == "table/table_caption table/tabular table/tabular equation/formula equation/formula"
    _, *pieces = blocks(paper)
    assert [piece.continues for piece in pieces] == [False, True, False, True]
    cells = re.findall("<td>(.*?)</td><td>(.*?)</td>", pieces[0].content + pieces[1].content)
    assert pieces[1].content.startswith("<table><tr><td>Name</td>")
    assert [cell for cell in cells if cell != ("Name", "No")] == [("row", str(n)) for n in range(60)]
    assert re.findall(r"x_\{(\d+)\}&=0", pieces[2].content + pieces[3].content) == list(map(str, range(40)))


@pytest.mark.parametrize(
    ("packages", "typed", "printed"),
    [
        ("amsmath", r"snake\_case in \L\'od\'z", "snake_case in Łódź"),
        ("amsmath", r"\expandafter\def\csname hidden\endcsname{\beta_2} So $x\hidden$.", r"So $x\beta_{2}$."),
        (
            "amsmath",
            r"\refstepcounter{equation}\label{a} So $x \overset{\eqref{a}}{=} y$.",
            r"So $x\overset{\text{(1)}}{=}y$.",
        ),
        (
            "amsmath",
            r"\expandafter\def\csname my\endcsname{$a\leq b$}\my, not $a\geq b$.",
            r"$a\leq b$, not $a\geq b$.",
        ),
        ("xcolor", r"Seen \textcolor{white}{unseen} again.", "Seen again."),
        ("tikz", r"Step \tikz[baseline]\node[draw,circle,inner sep=1pt,anchor=base]{1}; first.", "Step 1 first."),
        ("amsthm", rf"\begin{{proof}}{FILLER}\end{{proof}}", f"Proof. {FILLER}□"),
        ("physics", r"So $\pdv{f}{x}$.", r"So $\frac{\partial f}{\partial x}$."),
    ],
)
def test_content_is_as_printed(packages, typed, printed):
    assert contents(document(typed, rf"\usepackage{{{packages}}}\hyphenpenalty=10000 \sloppy")) == [("text", printed)]


@pytest.mark.parametrize("has_breqn", [False, True])
def test_marks_leave_the_words_where_they_were(tmp_path, has_breqn):
    body = "\n".join(STRUCTURES[name][1] for name in ("subcaption", "algorithmicx", "a wrapped figure"))
    body += r"\section{A}\[a\] So \noindent\par\begin{align}a&=b\end{align}\par " + f"{FILLER * 4}\\footnote{{B}}"
    preamble = r"\usepackage{amsmath,graphicx,subcaption,algorithm,algpseudocode,wrapfig,microtype}"
    if has_breqn:
        body, preamble = rf"So \begin{{dmath}} a = {'b + ' * 40} c \end{{dmath}} and on.", r"\usepackage{breqn}"
    (tmp_path / "main.tex").write_text(document(body, preamble))
    ours = pymupdf.open(stream=label(tmp_path).pdf)
    subprocess.run(["pdflatex", "-interaction=batchmode", "main"], cwd=tmp_path, capture_output=True, check=True)
    for plain, marked in zip(pymupdf.open(tmp_path / "main.pdf"), ours, strict=True):
        places = [[c[2] for span in page.get_texttrace() for c in span["chars"]] for page in (plain, marked)]
        assert np.allclose(*places, atol=0.1)


@pytest.mark.parametrize(
    "opening",
    [
        "{amsart}",
        "{revtex4-2}",
        "[5p]{elsarticle}",
        "[sigconf]{acmart}",
        r"{article}\usepackage{arydshln}",
        r"{article}\usepackage[french]{babel}",
        r"{article}\usepackage{newtxtext,newtxmath}",
    ],
)
def test_classes_and_packages_that_make_things_their_own_way(opening):
    table = r"\begin{tabular}{|l|c|}\multicolumn{2}{c}{a}\\b&c\end{tabular}"
    body = rf"So \begin{{equation}}x=1\end{{equation}}\begin{{itemize}}\item One\end{{itemize}}{table}"
    paper = label(document(body).replace("[]{article}", opening))
    assert sorted(tree(paper).split()) == [
        "equation/formula",
        "equation/formula_number",
        "list/item",
        "tabular",
        "text",
    ]
    assert blocks(paper)[-1].content == '<table><tr><td colspan="2">a</td></tr><tr><td>b</td><td>c</td></tr></table>'


@pytest.mark.parametrize(("colour", "mode"), [("black", "L"), ("red", "RGB")])
def test_the_image_is_the_pdfs_page_to_the_pixel(colour, mode):
    paper = label(document(rf"So \textcolor{{{colour}}}{{it is}}.", r"\usepackage{color}"))
    image = Image.open(io.BytesIO(paper.pages[0][1]))
    drawn = pymupdf.open(stream=paper.pdf)[0].get_pixmap(dpi=144)
    assert image.mode == mode and image.convert("RGB").tobytes() == drawn.samples
