"""What a model read is tidied into what would have been typed."""

import pytest

from pagefork.page import Box, Region
from pagefork.serving.decoding.model_text import tidied


@pytest.mark.parametrize(
    ("read", "typed"),
    [
        ("A night costs from $33 to $80.", r"A night costs from \$33 to \$80."),
        ("US$5, or $ 6 with $x$ and $2n$.", r"US\$5, or \$ 6 with $x$ and $2n$."),
        (r"From \$3 if $k > 0$.", r"From \$3 if $k > 0$."),
        ("The period T$_{0}$ = 2 π √ ℓ/g is short.", r"The period $T_{0}=2\pi\surd\ell/g$ is short."),
        ("As shown.$^{17}$ The CO$_{2}$ in 2019$^{3}$ rose.", "As shown.$^{17}$ The CO$_{2}$ in 2019$^{3}$ rose."),
        ("并且每月向上级部门报送一次完整的清单 以便核对", "并且每月向上级部门报送一次完整的清单以便核对"),
        ("第六章 水土流失", "第六章 水土流失"),
        ("\ufee3\ufedc\ufe98\ufe90", "مكتب"),
    ],
)
def test_prose(read, typed):
    assert tidied(Region(0, "text", Box(0, 0, 1, 1), content=read)).content == typed
