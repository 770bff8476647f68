"""DocParser's detector: torchvision's Mask R-CNN with FPN, for a page's regions or for a table's rows and columns."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
import torchvision
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.ops import FrozenBatchNorm2d
from torchvision.transforms.functional import to_tensor

from pagefork.model.card import DetectorSpec
from pagefork.page import WHOLE_PAGE, Box, Region
from pagefork.reading.strips import read_side_px

_STRIDE = 32
_WAVES = 6


class Detector(nn.Module):
    def __init__(self, spec: DetectorSpec) -> None:
        super().__init__()
        self.spec, classes = spec, len(spec.categories) + 1
        is_small = spec.backbone == "resnet18"
        width, hidden = (64, 512) if is_small else (256, 1024)
        self.rcnn = MaskRCNN(
            _Pyramid(spec.backbone, width, normalised=is_small),
            rpn_anchor_generator=_Anchors(spec),
            # The usual 0.7 is too strict, since no anchor overlaps most lines of text by that much.
            rpn_fg_iou_thresh=0.5,
            rpn_pre_nms_top_n_train=(proposals := 400 if is_small else 2000),
            rpn_post_nms_top_n_train=proposals,
            box_head=TwoMLPHead(width * 7**2, hidden),
            box_predictor=FastRCNNPredictor(hidden, classes),
            box_batch_size_per_image=spec.sampled,
            box_positive_fraction=0.33,
            box_nms_thresh=0.4,
            box_detections_per_img=200,
            mask_head=MaskRCNNHeads(width, (width,) * (1 if is_small else 4), 1),
            mask_predictor=MaskRCNNPredictor(width, width // 4 if is_small else width, classes),
        )
        self.rcnn.transform.resize = lambda image, target: (image, target)  # `_pixels` has already resized the image.

    @classmethod
    def load(cls, spec: DetectorSpec, folder: Path) -> Self:
        detector = cls(spec)
        detector.load_state_dict(load_file(folder / spec.file))
        return detector.eval()

    def losses(self, image: Image.Image, window: Box, regions: Sequence[Region]) -> dict[str, Tensor]:
        """Mask R-CNN's losses for one window of a page. A region's mask is its whole box."""
        pixels_CHW = self._pixels(image, window)
        height, width = pixels_CHW.shape[1:]
        origin, scale = _mapping(window, width, height)
        boxes_N4 = (torch.tensor([region.bbox for region in regions]).view(-1, 4) - origin) * scale
        boxes_N4[:, 2:] = boxes_N4[:, 2:].maximum(boxes_N4[:, :2] + 1)
        x0, y0, x1, y1 = boxes_N4.T[..., None]
        across, down = torch.arange(width) + 0.5, torch.arange(height) + 0.5
        masks_NHW = ((y0 <= down) & (down <= y1))[:, :, None] & ((x0 <= across) & (across <= x1))[:, None]
        labels_N = torch.tensor([self.spec.categories.index(r.category) + 1 for r in regions], dtype=torch.long)
        target = {"boxes": boxes_N4, "labels": labels_N, "masks": masks_NHW.byte()}
        return self.rcnn([pixels_CHW], [{name: value.to(pixels_CHW.device) for name, value in target.items()}])

    @torch.no_grad()
    def detect(self, image: Image.Image, window: Box = WHOLE_PAGE) -> list[Region]:
        """The regions in a window, from the highest score down. Boxes are fractions of the whole image."""
        pixels_CHW, heads = self._pixels(image, window), self.rcnn.roi_heads
        pool, heads.mask_roi_pool = heads.mask_roi_pool, None
        try:
            (found,) = self.rcnn([pixels_CHW])
        finally:
            heads.mask_roi_pool = pool
        origin, scale = _mapping(window, pixels_CHW.shape[2], pixels_CHW.shape[1])
        boxes = (found["boxes"].cpu() / scale + origin).clamp(0, 1).tolist()
        rows = zip(found["labels"].tolist(), boxes, found["scores"].tolist(), strict=True)
        return [
            Region(number, self.spec.categories[label - 1], Box(*box), score=score)
            for number, (label, box, score) in enumerate(rows)
        ]

    def _pixels(self, image: Image.Image, window: Box) -> Tensor:
        """The window's pixels, at the same scale as a whole page's. Any part outside the page is white."""
        scale = self.spec.image_px / read_side_px(*image.size)
        sides = window.width * image.width * scale * self.spec.squeeze, window.height * image.height * scale
        width, height = (max(round(side / _STRIDE), 2) * _STRIDE for side in sides)
        left, top, right, bottom = (round(edge * side) for edge, side in zip(window, image.size * 2, strict=True))
        sheet = Image.new("RGB", (max(right - left, 1), max(bottom - top, 1)), "white")
        sheet.paste(image, (-left, -top))
        return to_tensor(sheet.resize((width, height), Image.Resampling.BILINEAR)).to(next(self.parameters()).device)


def around(table: Box) -> Box:
    """The window in which a table's structure is found."""
    return Box(table.x0 - 0.015, table.y0 - 0.01, table.x1 + 0.015, table.y1 + 0.01)


def unfreezing_phase(weight_name: str) -> int:
    """DocParser trains the heads first (0), then also the backbone's last two stages (1), and then all of it (2)."""
    if ".body." not in weight_name:
        return 0
    return 1 if ".layer3." in weight_name or ".layer4." in weight_name else 2


def _mapping(window: Box, width: int, height: int) -> tuple[Tensor, Tensor]:
    """From fractions of the page to the window's pixels: what to subtract, and what to multiply by."""
    return torch.tensor(window[:2] * 2), torch.tensor((width / window.width, height / window.height) * 2)


class _Pyramid(BackboneWithFPN):
    """A ResNet with an FPN and a positional encoding, since only its position tells a header from other text."""

    def __init__(self, backbone: str, width: int, *, normalised: bool) -> None:
        resnet = torchvision.models.get_model(backbone, norm_layer=FrozenBatchNorm2d)
        channels = [resnet.inplanes // 2**level for level in (3, 2, 1, 0)]
        layers = {f"layer{level + 1}": str(level) for level in range(4)}
        # The weights from COCO have no normalisation in the FPN.
        norm = (lambda count: nn.GroupNorm(8, count)) if normalised else None
        super().__init__(resnet, layers, channels, width, norm_layer=norm)
        self.place = nn.Parameter(torch.zeros(2, 2 * _WAVES, width))

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        levels = super().forward(pixels)
        del levels["pool"]  # The image's sides are not multiples of this level's stride.
        for name, features in levels.items():
            down, across = (_waves(n, features.device) @ w for n, w in zip(features.shape[2:], self.place, strict=True))
            levels[name] = features + down.T[:, :, None] + across.T[:, None]
        return levels


def _waves(count: int, device: torch.device) -> Tensor:
    angles = torch.outer((torch.arange(count) + 0.5) / count, torch.pi * 2.0 ** torch.arange(_WAVES)).to(device)
    return torch.cat([angles.sin(), angles.cos()], dim=1)


class _Anchors(AnchorGenerator):
    """Anchors for document regions: wide and low for blocks, and as long as the table for its rows and columns."""

    def __init__(self, spec: DetectorSpec) -> None:
        super().__init__()
        self._is_table = spec.subject == "tables"
        least = spec.image_px / (110 if self._is_table else 80)  # About the height of a line of text.
        self._heights = [(least * 3**level, least * 3 ** (level + 0.5)) for level in range(4)]

    def num_anchors_per_location(self) -> list[int]:
        return [len(self._sizes(heights, 1, 1)) for heights in self._heights]

    def forward(self, images: Any, features: list[Tensor]) -> list[Tensor]:
        halves = (torch.tensor(self._sizes(heights, *images.tensors.shape[2:])) / 2 for heights in self._heights)
        self.cell_anchors = [torch.cat([-half, half], dim=1) for half in halves]
        return super().forward(images, features)

    def _sizes(self, heights: tuple[float, float], height: int, width: int) -> list[tuple[float, float]]:
        if not self._is_table:
            return [(share * width, own) for own in heights for share in (0.03, 0.09, 0.2, 0.4, 0.75)]
        return [size for own in heights for size in ((0.9 * width, own), (own, 0.9 * height), (0.25 * width, own))]
