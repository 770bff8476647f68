"""`pagefork import`: a user's files and labels, as people have them."""

import json

import pymupdf
import pytest
from docling_core.types.doc import (
    BoundingBox,
    CoordOrigin,
    DocItemLabel,
    DoclingDocument,
    ProvenanceItem,
    Size,
    TableCell,
    TableData,
)
from PIL import Image, ImageOps

from pagefork import Document, PageforkError
from pagefork.dataset import Dataset
from pagefork.page import Page
from pagefork.pipelines.cli import main
from pagefork.reading.render import open_pages
from pagefork.training.config import read_config
from pagefork.training.data.corpus import read_sources
from tests.support.samples import BLOCKS, ICDAR, noise


def run_import(tmp_path, *files, labels="labels"):
    main(["import", *(str(tmp_path / f) for f in files), "--labels", str(tmp_path / labels), "-o", str(tmp_path / "d")])
    return pages_of(tmp_path)


def pages_of(tmp_path):
    return {page.name: (page, image) for page, image in Dataset(str(tmp_path / "d")).pages()}


def save_pdf(path, pages):
    pdf = pymupdf.open()
    for _ in range(pages):
        page = pdf.new_page(width=100, height=200)
        for x0, y0, x1, y1 in (block.bbox for block in BLOCKS):
            page.draw_rect((100 * x0 + 2, 200 * y0 + 2, 100 * x1 - 2, 200 * y1 - 2), fill=0)
    pdf.save(path)


def test_results_label_pdfs_and_images_and_a_bad_file_costs_only_itself(tmp_path, capsys):
    for folder in ("files/more", "labels"):
        (tmp_path / folder).mkdir(parents=True)
    save_pdf(tmp_path / "files/A report.PDF", 3)
    for name in ("photo.JPG", "wide.png", "unlabelled.png", "twice.png", "more/twice.png"):
        noise(100, 200).save(tmp_path / "files" / name)
    (tmp_path / "files/cut.png").write_bytes(b"\x89PNG")
    sizes = {"a report_0": 100, "a report_2": 100, "photo": 100, "wide": 900, "twice": 100, "cut": 100}
    result = Document(tuple(Page(name, 0, width, 200, BLOCKS) for name, width in sizes.items()))
    (tmp_path / "labels/all.json").write_text(result.to_json().replace("},", "},\r\n"), encoding="utf-8-sig")
    for expected in ("3 files imported, 4 failed, 0 already", "0 files imported, 4 failed, 3 already"):
        with pytest.raises(SystemExit):
            run_import(tmp_path, "files")
        out, errors = capsys.readouterr()
        assert expected in out
    assert all(cause in errors for cause in ("no page of it, such as 'unlabelled'", "the same name", "neither a PDF"))
    assert "Not used: 1 pages with no labels (A report_1)" in errors
    pages = pages_of(tmp_path)
    assert sorted(pages) == ["A report_0", "A report_2", "photo", "wide"]
    assert pages["A report_2"][0] == Page("A report_2", 2, 100, 200, BLOCKS)
    assert pages["photo"][1] == (tmp_path / "files/photo.JPG").read_bytes()
    assert "the labels are for a page of 900 x 200" in pages["wide"][0].problems[0]
    assert json.loads((tmp_path / "d/settings.json").read_text())["labels"] == str(tmp_path / "labels")
    assert "LaTeX" not in (tmp_path / "d/README.md").read_text()
    noise(100, 200, seed=1).save(tmp_path / "files/photo.JPG")
    with pytest.raises(SystemExit):
        run_import(tmp_path, "files/photo.JPG")
    assert "a file of that name with other bytes" in capsys.readouterr().err and pages_of(tmp_path) == pages


def test_a_turned_photograph_is_stored_upright(tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    noise(200, 100).save(tmp_path / "a.jpg", exif=exif)
    (tmp_path / "a.json").write_text(Document((Page("a", 0, 100, 200, BLOCKS),)).to_json())
    ((page, file),) = run_import(tmp_path, "a.jpg", labels="a.json").values()
    assert page.regions == BLOCKS and (pymupdf.Pixmap(file).w, pymupdf.Pixmap(file).h) == (100, 200)


def test_a_docling_document_as_docling_writes_it(tmp_path):
    def at(top, page=1, span=(0, 0)):
        box = BoundingBox(l=10, t=200 - top, r=90, b=180 - top, coord_origin=CoordOrigin.BOTTOMLEFT)
        return ProvenanceItem(page_no=page, bbox=box, charspan=span)

    document = DoclingDocument(name="a")
    for number in (1, 2):
        document.add_page(number, Size(width=100, height=200))
    document.add_heading("Sea", level=2, prov=at(0))
    document.add_list_item("Ebb", marker="1.", parent=document.add_list_group(), prov=at(20))
    places = {"start_row_offset_idx": 0, "end_row_offset_idx": 1, "start_col_offset_idx": 0, "end_col_offset_idx": 1}
    table = document.add_table(
        TableData(num_rows=1, num_cols=1, table_cells=[TableCell(text="<", **places)]), prov=at(60)
    )
    table.captions.append(document.add_text(DocItemLabel.CAPTION, "Table 1", prov=at(40), parent=table).get_ref())
    document.add_text(DocItemLabel.TEXT, "an axis", prov=at(90), parent=document.add_picture(prov=at(90)))
    document.add_text(DocItemLabel.TEXT, "goes on", prov=at(120, span=(0, 4))).prov.append(at(0, 2, (5, 7)))
    document.add_text(DocItemLabel.FORMULA, "", prov=at(40, 2))
    document.save_as_json(tmp_path / "a.json")
    save_pdf(tmp_path / "a.pdf", 2)
    (first, _), (second, _) = run_import(tmp_path, "a.pdf", labels="a.json").values()
    assert [(block.category, block.content) for block in (*first.blocks, *second.blocks)] == [
        *[("heading", "Sea"), ("item", "1. Ebb"), ("table_caption", "Table 1")],
        *[("tabular", "<table><tr><td>&lt;</td></tr></table>"), ("graphic", None)],
        *[("text", "goes"), ("text", "on"), ("formula", None)],
    ]
    assert first.blocks[1].bbox == pytest.approx((0.1, 0.1, 0.9, 0.2)) and second.blocks[0].continues


@pytest.mark.parametrize(("name", "ours"), [("Section-header", "heading"), ("Table", "tabular"), ("Stamp", None)])
def test_coco_with_other_projects_categories(tmp_path, name, ours):
    noise(100, 200).save(tmp_path / "a.png")
    data = {
        "images": [{"id": 7, "file_name": "train\\a.png", "width": 50, "height": 100}],
        "annotations": [{"id": 1, "image_id": 7, "category_id": 3, "bbox": [5, 10, 20, 30]}],
        "categories": [{"id": 3, "name": name}, {"id": 0, "name": "unused"}],
    }
    (tmp_path / "coco.json").write_text(json.dumps(data))
    if not ours:
        with pytest.raises(SystemExit, match="the category 'Stamp' is unknown"):
            run_import(tmp_path, "a.png", labels="coco.json")
        return
    (block,) = run_import(tmp_path, "a.png", labels="coco.json")["a"][0].blocks
    assert (block.category, block.bbox) == (ours, pytest.approx((0.1, 0.1, 0.5, 0.4)))


def photograph():
    """Two lines of print, which fill (50, 40, 330, 100) in pixels."""
    page = pymupdf.open().new_page(width=600, height=800)
    page.insert_text((54, 62), "The harbour office\nopens at six today", fontsize=24)
    return page.get_pixmap().pil_image()


def save_coco(path, size, box, image_id=1, file="a.png"):
    data = {
        "images": [{"id": 1, "file_name": file, "width": size[0], "height": size[1]}],
        "annotations": [{"id": 1, "image_id": image_id, "category_id": "3", "bbox": box}] if box else [],
        "categories": [{"id": 3, "name": "text"}],
    }
    path.write_text(json.dumps(data))


@pytest.mark.parametrize(
    ("box", "image_id", "problem"),
    [
        ([50, 40, 280, 62], "1", None),
        (None, 1, "the page has ink, and its labels have no region"),
        ([0.08, 0.05, 0.47, 0.08], 1, "a box is no larger than a pixel, as when its numbers are fractions of the page"),
        ([50, 400, 280, 62], 1, "a box lies on bare paper"),
        ([50, 55, 200, 34], 1, "most boxes cut through the print"),
    ],
)
def test_labels_that_do_not_fit_the_print_are_not_verified(tmp_path, box, image_id, problem):
    photograph().save(tmp_path / "a.png")
    save_coco(tmp_path / "coco.json", (600, 800), box, image_id)
    page, _ = run_import(tmp_path, "a.png", labels="coco.json")["a"]
    assert page.problems == ((problem,) if problem else ()) and len(page.blocks) == bool(box)


def test_an_annotation_of_no_image_is_named(tmp_path):
    save_coco(tmp_path / "coco.json", (600, 800), [1, 2, 3, 4], image_id=7)
    with pytest.raises(SystemExit, match="for the image 7, which is not among its images"):
        run_import(tmp_path, "a.png", labels="coco.json")


@pytest.mark.parametrize("drawn_on", ["stored", "upright"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_photographs_boxes_lie_on_its_print_whichever_way_it_was_labelled(tmp_path, orientation, drawn_on):
    def as_stored(image):
        image.getexif()[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)
        return ImageOps.exif_transpose(image)

    (exif := Image.Exif())[0x0112] = orientation
    (stored := as_stored(photograph())).save(tmp_path / "a.jpg", exif=exif)
    (mask := Image.new("L", (600, 800))).paste(255, (50, 40, 330, 102))
    x0, y0, x1, y1 = (as_stored(mask) if drawn_on == "stored" else mask).getbbox()
    save_coco(tmp_path / "coco.json", stored.size, [x0, y0, x1 - x0, y1 - y0], file="a.jpg")
    page, _ = run_import(tmp_path, "a.jpg", labels="coco.json")["a"]
    assert page.blocks[0].bbox == pytest.approx((50 / 600, 40 / 800, 330 / 600, 102 / 800)) and not page.problems


def test_files_labels_and_the_dataset_may_share_a_folder(tmp_path, capsys):
    (tmp_path / "d").mkdir()
    photograph().save(tmp_path / "d/a.png")
    save_coco(tmp_path / "d/a.json", (600, 800), [50, 40, 280, 62])
    save_coco(tmp_path / "d/b.json", (600, 800), [50, 40, 280, 62], file="lost.png")
    for counts in ("1 files imported, 0 failed, 0 already", "0 files imported, 0 failed, 1 already"):
        assert list(run_import(tmp_path, "d", labels="d")) == ["a"]
        out, errors = capsys.readouterr()
        assert counts in out and "1 pages of the labels, which are of none of the files (lost)" in errors


@pytest.mark.skipif(not ICDAR.exists(), reason="needs ICDAR 2013")
@pytest.mark.parametrize("name", ["eu-001", "eu-015"], ids=["upright", "rotated"])
def test_icdars_cells_lie_on_their_words(tmp_path, name):
    (pdf,) = ICDAR.glob(f"*/{name}.pdf")
    page, _ = run_import(tmp_path, pdf, labels=pdf.with_name(f"{name}-str.xml"))[f"{name}_0"]
    with pytest.raises(PageforkError, match="its tables alone"):
        read_sources(read_config("tiny", {"dataset": str(tmp_path / "d"), "output": "o"}))
    words, cells = open_pages(pdf).draw(0).words, [r for r in page.regions if r.category == "table_cell" and r.content]
    found = [" ".join(word.text for word in words if word.is_in(cell.bbox)) == cell.content for cell in cells]
    assert sum(found) > 0.9 * len(cells) > 10 and any(region.category == "table_row" for region in page.regions)
