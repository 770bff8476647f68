"""Writes pages in the layouts that trainers and annotation tools read. Each layout has a module, with a `Writer`."""

from pagefork.dataset.export.coco import CocoWriter
from pagefork.dataset.export.crops import CropWriter
from pagefork.dataset.export.label_studio import LabelStudioWriter
from pagefork.dataset.export.markdown import MarkdownWriter
from pagefork.dataset.export.sharegpt import ShareGptWriter
from pagefork.dataset.export.writer import Writer
from pagefork.dataset.export.yolo import YoloWriter

WRITERS: dict[str, type[Writer]] = {
    "sharegpt": ShareGptWriter,
    "markdown": MarkdownWriter,
    "coco": CocoWriter,
    "yolo": YoloWriter,
    "crops": CropWriter,
    "label-studio": LabelStudioWriter,
}
