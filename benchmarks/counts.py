"""What a training pack and a decode step of Qwen3-VL-2B would launch and move on a GPU. These are counts, not timings.

It needs no GPU and no weights. The one time that it gives is that of the host's Python in a decode step.
"""

import argparse
import json

from parts.decode_counts import count_decoding
from parts.step_counts import count_pack


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one object as the last line")
    args = parser.parse_args()
    training = {
        "eager, all recomputed": count_pack(28, compiled=False),
        "compiled, all recomputed": count_pack(28, compiled=True),
        "compiled": count_pack(0, compiled=True),
    }
    decoding = count_decoding()
    result = {
        "traffic_gb": training["compiled"]["traffic_gb"],
        "kernels": decoding["kernels"],
        **{name: decoding["dense_pages"][name] for name in ("kv_read_over_least", "python_ms")},
        "training": training,
        "decoding": decoding,
    }
    print(json.dumps(result, indent=None if args.json else 2))


if __name__ == "__main__":
    main()
