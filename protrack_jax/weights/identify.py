"""Which model a state dict belongs to, going by a few telling keys."""

import re
from collections.abc import Collection

_STARK, _DIMP = r"query_embed\.weight", r"classifier\.filter_optimizer\."
_BOTTLENECKS = r".*layer1\.0\.conv3"
# The first model for which each pattern starts some key. Models that are joined by "or" differ
# only in their values.
_MARKS = {
    "stark_deit": (_STARK, r".*body\.dist_token"),
    "stark_st101": (_STARK, r".*layer3\.22\."),
    "stark_st50 or stark_refiner": (_STARK, _BOTTLENECKS, r"cls_head\."),
    "stark_s50": (_STARK, _BOTTLENECKS),
    "stark_small": (_STARK, r".*layer1\.", r"box_head\."),
    "transt": (r"featurefusion_network\.",),
    "keep_track, the matcher of keeptrack": (r"matcher\.gnn\.",),
    "super_dimp_simple, the base tracker of keeptrack": (_DIMP + r"residual_module\.",),
    "dimp50 or super_dimp": (_DIMP + r"label_map_predictor\.", _BOTTLENECKS),
    "prdimp50": (_DIMP, _BOTTLENECKS),
    "DiMP-18 or PrDiMP-18, which are not supported": (_DIMP,),
    "atom": (r"bb_regressor\.",),
    "sam2": (r"memory_temporal_positional_encoding|maskmem_tpos_enc",),
    "an ImageNet ResNet": (r"layer1\.0\.conv1\.",),
    "an ImageNet DeiT": (r"dist_token",),
}


def looks_like(keys: Collection[str]) -> str | None:
    for model, marks in _MARKS.items():
        if all(any(re.match(mark, key) for key in keys) for mark in marks):
            return model
    return None
