"""The numpy example of docs/python.md on a simulated integrated GPU, where no pixel can be judged."""

import os
import re
import sys

from harness import ROOT, lay_out_python_package, run, stats


def test_the_numpy_loop_copies_no_byte(tmp_path):
    lay_out_python_package(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    [example] = [text for text in examples if "halide_ze.empty" in text]
    # -O leaves out the example's check of the pixels.
    command = [*os.environ["LAUNCHER"].split("|"), sys.executable, "-O", "-c", example]
    counters = stats(
        run(*command, cwd=tmp_path, ZE_ENABLE_ALT_DRIVERS=os.environ["ZE_ENABLE_ALT_DRIVERS"])
    )
    assert (counters["launches"], counters["bytes_to_device"], counters["bytes_to_host"]) == (
        3,
        0,
        0,
    )
