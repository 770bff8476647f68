"""Users' documents through the real pandoc and TeX, and their labels against what the documents say."""

import base64
import io
import zipfile
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagefork import PageforkError
from pagefork.formats.katex import TOKEN
from pagefork.formats.table import from_html
from pagefork.page import FURNITURE
from pagefork.reading.skipped import Skipped
from pagefork.weak_labels.corpus.inputs import PaperInput
from pagefork.weak_labels.typesetting.check import NOT_AS_TYPED, TextCheck
from pagefork.weak_labels.typesetting.documents import find_documents, read_document
from pagefork.weak_labels.typesetting.fonts import scripts_in
from pagefork.weak_labels.typesetting.style import Style, load_styles
from pagefork.weak_labels.typesetting.tables import Cell, Table
from pagefork.weak_labels.typesetting.text import Span, TextWriter, is_safe_math
from pagefork.weak_labels.typesetting.variant import in_styles, label_document
from tests.support.samples import ROOT, noise, run

BREAD = ROOT / "examples/documents/bread.md"
# It adds nothing, and fixes all that decides how a table or a list is labelled.
PLAIN = Style(
    "plain",
    """%% extends "base.tex"
%% set paper, size, has_numbers, look = (210, 297), 10, false, Look("ends", "tint")
%% block preamble
\\setlist[itemize]{label=•}\\setlist[enumerate]{label=\\arabic*.}
%% endblock""",
)


def packed(file):
    return read_document(PaperInput("doc", str(file)))


def typeset(file, style=PLAIN, seed=0):
    return label_document("doc", packed(file), 120, style=style, seed=seed)


def said(paper):
    blocks = (block for page, _ in paper.pages for block in page.blocks if block.category not in FURNITURE)
    labels = [f"{b.category}: {cells(b.content) if b.category == 'tabular' else b.content}" for b in blocks]
    assert [problem for page, _ in paper.pages for problem in page.problems] == [], "\n".join(labels)
    return labels


def cells(html):
    def one(cell):
        return "#" * cell.is_header + cell.text + ">" * (cell.colspan - 1) + "v" * (cell.rowspan - 1)

    return " / ".join("|".join(map(one, row)) for row in from_html(html))


def saved(folder, name, content):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def png(side=120):
    noise(side, side).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize("style", load_styles(None), ids=lambda style: style.name)
def test_each_style_sets_the_whole_document_and_is_verified(style):
    labels = said(typeset(BREAD, style))
    assert labels.count("title: A Baker's Guide to Bread") == 1
    assert any(label.startswith("heading: ") and label.endswith("Proportions") for label in labels)
    assert r"formula: f=\frac{w}{\sum_{i}s_{i}}" in labels
    assert any(label.startswith("tabular: #Loaf|#Water|#Salt|#Yeast / Bagel|55%|2.0%|1.0% / ") for label in labels)
    assert any(label.startswith("item: ") and label.endswith("the oven was too cool.") for label in labels)


def test_a_seed_decides_the_pages(tmp_path):
    (report,) = load_styles(["report"])
    file = saved(tmp_path, "doc.md", GUIDE)
    first, again, other = (typeset(file, report, seed).pages for seed in (1, 1, 2))
    assert first == again and first[0][1] != other[0][1]


def test_variants_take_every_style_in_turn_and_more_of_them_keep_the_first():
    styles = load_styles(None)
    few, many = (list(in_styles(styles, count, 0, "guide")) for count in (3, len(styles)))
    assert many[:3] == few and {name.partition("@")[2].partition(".")[0] for name in many} == {s.name for s in styles}


GUIDE = """# Silt

Rivers carry **silt** to the sea.[^1]

![](<My Map.png>)

Figure 1: A river.

## Kinds

1. Clay
    - Red
2. Sand

| Kind | Size |
| --- | --- |
| Clay | 0.002 |
| Sand | 2 |

[^1]: Most of them.
"""


@pytest.mark.parametrize("suffix", ["md", "docx", "epub"])
def test_each_format_gives_the_documents_blocks(tmp_path, suffix):
    saved(tmp_path, "My Map.png", png())
    has_notes = suffix != "epub"  # Older versions of pandoc read an EPUB's notes as a list.
    file = saved(tmp_path, "guide.md", GUIDE if has_notes else GUIDE.replace("[^1]\n", "\n"))
    if suffix != "md":
        title = ["--metadata=title:Silt"] if suffix == "epub" else []
        run("pandoc", "--from=gfm+footnotes", *title, file, "-o", file := tmp_path / f"guide.{suffix}", cwd=tmp_path)
    assert said(typeset(file)) == [
        "title: Silt", "text: Rivers carry silt to the sea." + "$^{1}$" * has_notes, "graphic: None",
        "figure_caption: Figure 1: A river.", "heading: Kinds", "item: 1. Clay", "item: • Red", "item: 2. Sand",
        "tabular: #Kind|#Size / Clay|0.002 / Sand|2", *["footnote: $^{1}$Most of them."] * has_notes,
    ]  # fmt: skip


def test_html_keeps_spans_and_code_and_what_is_left_out_is_counted(tmp_path):
    data = base64.b64encode(png()).decode()
    saved(tmp_path, "icon.png", png(16))
    page = f"""<title>Silt</title><h1>Silt</h1><h2>Sizes</h2><script>let hidden</script>
        <table><tr><td><p>A table may only</p></td><td><p>arrange a page.</p></td></tr></table>
        <table><caption>Grains</caption><thead><tr><th>Kind</th><th colspan=2>Size</th></tr></thead>
        <tr><td rowspan=2>Sand</td><td>1</td><td>2</td></tr><tr><td>3</td><td>4</td></tr></table>
        <pre>if a_b:\n    print("{{%s}} \\\\ $x")</pre>
        <img src="data:image/png;base64,{data}"><img src="icon.png"><img src="gone.png">"""
    paper = typeset(saved(tmp_path, "page.html", page))
    labels = said(paper)
    assert [label for label in labels if not label.startswith("graphic")] == [
        "title: Silt", "heading: Sizes", "text: A table may only", "text: arrange a page.",
        "table_caption: Table 1. Grains", "tabular: #Kind|#Size> / Sandv|1|2 / 3|4",
        'code: if a_b:\n    print("{%s} \\\\ $x")',
    ]  # fmt: skip
    assert labels.count("graphic: None") == 1
    assert [reason.split()[0] for reason in paper.left_out] == ["icons,", "pictures"]


@pytest.mark.parametrize(
    "paragraphs",
    [
        ["Реки несут ил в море, и море возвращает его.", "Τα ποτάμια φέρνουν λάσπη στη θάλασσα.", "강은 흙을 나른다."],
        ["河流把泥沙带入大海，使用 apt-get 命令。" * 6, "नदियाँ मिट्टी को समुद्र तक ले जाती हैं।"],
        ["تحمل الأنهار الطمي (مثل clay) إلى البحر أيضاً كل يوم.", "Rivers carry silt.", "נהרות נושאים סחף אל הים."],
    ],
    ids=["cyrillic", "chinese", "arabic"],
)
def test_other_scripts_are_labelled_as_typed(tmp_path, paragraphs):
    labels = said(typeset(saved(tmp_path, "doc.md", "\n\n".join(["# Silt", "## One", *paragraphs]))))
    assert labels[2:] == [f"text: {paragraph}" for paragraph in paragraphs]


def test_a_documents_text_never_becomes_commands(tmp_path):
    secret = saved(tmp_path, "secret.tex", "Hidden words")
    text = rf"\input{{{secret}}} \end{{document}} 100% a_b ^^5c ~ # & -- [x]"
    page = f"""<head><title>Silt \\par}}</title></head><h2>{text[-30:]}</h2><p>{text}</p><ul><li>[a] b</li></ul>
        <p>So \\(\\input{{secret}}\\) and \\(x^2\\).</p><pre>\\end{{alltt}}\\input{{secret}}</pre>"""
    paper = typeset(saved(tmp_path, "page.html", page.replace("&", "&amp;")))
    assert said(paper) == [
        r"title: Silt \par}", f"heading: {text[-30:].strip()}", f"text: {text}", "item: • [a] b",
        r"text: So \input{secret} and $x^{2}$.", r"code: \end{alltt}\input{secret}",
    ]  # fmt: skip
    assert paper.left_out == ("formulas with a command that KaTeX lacks, which are printed as text",)


@given(st.text(st.sampled_from("\\{}%$#&^~_[]* \n\0aé→中ع\ue000") | st.characters(), max_size=40))
def test_any_text_gives_only_the_writers_own_commands_in_whole_groups(text):
    writer = TextWriter(scripts_in([text]))
    own = {
        "textbackslash",
        "textasciicircum",
        "textasciitilde",
        "allowbreak",
        "anyfont",
        "mbox",
        "LR",
        "RL",
        *"#$%&_{} ",
    }
    for latex in (writer.words(text), writer.code(text.replace("\n", ""))):
        tokens = TOKEN.findall(latex)
        assert all(token[1:] in own or token.endswith("font") for token in tokens if token[0] == "\\")
        assert not set(tokens) & set("#$%&^~_") and tokens.count("{") == tokens.count("}")


@pytest.mark.parametrize(
    "latex", [r"\input{a}", r"\def\a{b}", r"\csname a\endcsname", "a^^5cinput", "a}", "a$b", "a%", r"a\)b\(", "a\n\nb"]
)
def test_a_formula_may_hold_only_mathematics(latex):
    assert is_safe_math(r"\frac{a}{\sqrt{b_1}}") and not is_safe_math(latex)


def test_only_pictures_in_the_documents_folder_are_read(tmp_path):
    outside = saved(tmp_path, "outside.png", png())
    saved(tmp_path, "in/Maps/Delta One.PNG", png())
    (tmp_path / "in/link.png").symlink_to(outside)
    references = ["../outside.png", outside, f"file://{outside}", "link.png", "maps/delta%20one.png"]
    file = saved(tmp_path, "in/doc.md", "\n\n".join(f"![]({reference})" for reference in references))
    assert zipfile.ZipFile(io.BytesIO(packed(file))).namelist() == ["document.markdown", "pictures/maps/delta one.png"]


def test_a_file_gives_the_same_source_however_it_was_saved(tmp_path):
    text = "# Café\n\nCrème brûlée.\n"
    ways = {"a.md": text, "b c.MD": text.replace("\n", "\r\n").encode("utf-8-sig"), "d.markdown": text.encode("utf-16")}
    assert len({packed(saved(tmp_path, name, content)) for name, content in ways.items()}) == 1
    declared = saved(tmp_path, "e.htm", '<meta charset="windows-1251"><p>Ил</p>'.encode("cp1251"))
    assert "Ил".encode() in packed(declared)
    with pytest.raises(PageforkError, match="not utf-8 text"):
        packed(saved(tmp_path, "f.md", text.encode("cp1252")))


def test_a_folder_is_searched_and_what_is_not_a_document_is_counted(tmp_path):
    for name in ("b.md", "sub/a.DOCX", "sub/~$a.docx", "sub/map.png", "notes.pdf", ".git/c.md"):
        saved(tmp_path, name, "x")
    found = list(find_documents([str(tmp_path), str(tmp_path / "notes.pdf")], skipped := Skipped()))
    assert [(document.name, bool(document.refusal)) for document in found] == [("b", 0), ("a", 0), ("notes", 1)]
    assert skipped.counts.total() == 2


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.md", "", "has no text"),
        ("cut.docx", b"PK\x03\x04 cut", "cannot read the file as docx"),
        ("deep.html", "<blockquote>" * 600 + "a", "nested more than"),
    ],
    ids=["empty", "damaged", "deep"],
)
def test_a_bad_document_is_refused_with_its_cause(tmp_path, name, content, cause):
    with pytest.raises(PageforkError, match=cause):
        typeset(saved(tmp_path, name, content))


def test_a_users_style_is_a_file_and_its_faults_are_named(tmp_path):
    template = '%% extends "report.tex"\n%% block opening\n\\section*{Staff only}\n%% endblock\n'
    (mine,) = load_styles([str(saved(tmp_path, "my memo.tex", template.replace("\n", "\r\n")))])
    assert mine.name == "my-memo" and said(typeset(BREAD, mine))[0] == "heading: Staff only"
    with pytest.raises(PageforkError, match=r"line 2 of .*bad\.tex"):
        load_styles([str(saved(tmp_path, "bad.tex", "a\n%% if\n"))])
    with pytest.raises(PageforkError, match="nor one of the styles exam, form"):
        load_styles(["reprot"])
    with pytest.raises(PageforkError, match="'tittle' is undefined"):
        typeset(BREAD, Style("mine", "<< tittle >>"))


INLINE_HTML = """# Fees

The basin holds 10<SUP>6</SUP> litres of H<sub>2</sub>O, which is <b>very</b> much, or $0.5$ lakes.

| Boat | Fees |
|--|--|
| Gull | 10<BR>20 |
| Tern | <ul><li>30</li><li>40</li></ul> |

## Fees

The clerk will write to each owner.
"""


def test_html_within_a_line_is_set_and_a_heading_may_repeat_the_title(tmp_path):
    assert said(typeset(saved(tmp_path, "doc.md", INLINE_HTML))) == [
        "title: Fees",
        "text: The basin holds 10$^{6}$ litres of H$_{2}$O, which is very much, or 0.5 lakes.",
        "tabular: #Boat|#Fees / Gull|10 20 / Tern|30 40",
        "heading: Fees",
        "text: The clerk will write to each owner.",
    ]


def test_a_label_that_differs_from_the_document_is_caught(tmp_path):
    ((page, _),) = typeset(saved(tmp_path, "doc.md", GUIDE)).pages
    check = TextCheck(" ".join(region.content for region in page.regions if region.content))
    assert list(check.findings(page)) == []
    for right, wrong, place in (("Rivers carry silt", "Rivers carrysilt", "block 3"), ("Size", "Seize", "column 2")):
        regions = tuple(replace(r, content=r.content and r.content.replace(right, wrong)) for r in page.regions)
        ((problem, doubtful_block),) = check.findings(replace(page, regions=regions))
        assert doubtful_block == (2 if "silt" in right else None)  # Other letters may come from another place.
        assert problem.startswith(NOT_AS_TYPED) and problem.endswith(place)


@given(st.lists(st.lists(st.tuples(st.booleans(), st.integers(1, 3), st.integers(1, 3)), max_size=4), max_size=5))
def test_dropping_blank_rows_and_columns_keeps_every_word(rows):
    def words(table):
        return [cell.text for row in table.rows for cell in row if cell.text]

    numbered = [
        [Cell((Span(f"{r}.{c}"),) * own[0], *own[1:]) for c, own in enumerate(row)] for r, row in enumerate(rows)
    ]
    kept = Table(numbered).without_blanks()
    assert sorted(words(kept)) == sorted(words(Table(numbered)))
    assert all(any(cell.text for cell in row) for row in kept.rows)
