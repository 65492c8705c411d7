"""A whole `hoist run` of a tiny model on the CPU, with every plugin of the build installed."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

LIMIT_MS = 30
ROUNDS = 21


def milliseconds(build: Path, model: Path, cache: Path) -> float:
    command = [str(build / "bin/hoist"), "run", str(model), "--device", "cpu", "--passes", "1"]
    environment = {**os.environ, "XDG_CACHE_HOME": str(cache)}
    start = time.perf_counter()
    subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
    return (time.perf_counter() - start) * 1e3


def main() -> None:
    build = Path(os.environ["HOIST_BUILD_DIR"])
    plugins = len(list((build / "lib/hoist").glob("libhoist-*.so")))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = folder / "model.safetensors"
        save_file({"weight": np.zeros(1024, np.float32)}, model)
        # The second time round, each cache holds the verdict of the first.
        for case in ("plugin probed", "verdict remembered"):
            times = [milliseconds(build, model, folder / str(i)) for i in range(ROUNDS)]
            row = {
                "case": f"start and run on cpu, {case}",
                "unit": "ms",
                "hoist": statistics.median(times),
                "peer": LIMIT_MS,
                "peer_name": "limit",
                "note": f"{plugins} plugins installed",
            }
            print(json.dumps(row))


if __name__ == "__main__":
    main()
