"""hoist-pipeline: three models take turns on one small simulated device."""

import re
import subprocess


def test_every_model_sees_its_own_weights_within_the_budget(hoist):
    program = hoist.path.with_name("hoist-pipeline")
    text = subprocess.run([program], capture_output=True, text=True, check=True, timeout=300).stdout
    sums = re.findall(r"^  (encoder|main|decoder) +\d+ +(\d+) ", text, re.M)
    # Every weight is 1, and image N adds N² at half strength to 8 of the main model's 32.
    expected = [
        (name, str(total))
        for image in (1, 2, 3)
        for name, total in (("encoder", 14), ("main", 32 + 4 * image**2), ("decoder", 6))
    ]
    assert sums == expected
    assert float(re.search(r"Peak: (\S+) MiB", text)[1]) <= 24
