"""What reading a table costs as it grows. `python -m benchmarks.tables FILE` measures one file."""

import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

ROWS = 100_000, 1_000_000, 10_000_000
DAY, BLOCK = 100, 100_000  # the rows of an episode, and those that are written at once
OBS = 6


def reading() -> Iterator[str]:
    """From a table of nine columns to a full replay. Each is read by a new process, after its imports."""
    for suffix in ".csv", ".parquet":
        for rows in ROWS:
            with tempfile.TemporaryDirectory() as folder:
                _write(path := Path(folder, f"log{suffix}"), rows)
                cost = subprocess.check_output([sys.executable, "-m", "benchmarks.tables", path], text=True)
                yield f"{suffix:9}{rows:>11,} rows, {path.stat().st_size / 1e6:,.0f} MB: {cost.strip()}"


def _write(path: Path, rows: int) -> None:
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    rng, names = np.random.default_rng(0), [*(f"obs.{i}" for i in range(OBS)), "action", "reward"]
    schema = pa.schema([("episode", pa.int64()), *((name, pa.float32()) for name in names)])
    with (pa.csv.CSVWriter if path.suffix == ".csv" else pa.parquet.ParquetWriter)(path, schema) as writer:
        for first in range(0, rows, BLOCK):
            episodes = np.arange(first, min(first + BLOCK, rows)) // DAY
            writer.write_table(
                pa.table([episodes, *rng.random((len(names), len(episodes)), "f")], schema=schema)
            )


def _load(path: Path) -> None:
    from gymnasium.spaces import Box

    from rlrun.data.dataset import Dataset
    from rlrun.data.settings import AUTO, Columns, DataSettings
    from rlrun.data.summary import facts_of
    from rlrun.envs.convert.converter import Converter
    from rlrun.envs.spaces import Spaces

    settings = DataSettings(str(path), Columns(*[AUTO] * 7), None, 0.1, None)
    data = Dataset(settings, Spaces.through(Converter.plain(Box(0, 1, (OBS,)), Box(0, 1))))
    facts_of(data)
    data.filled(data.for_learning)


def _cost(path: Path) -> str:
    _write(small := path.with_stem("small"), DAY)
    _load(small)  # imports, and loads the kernels
    process, done = psutil.Process(), threading.Event()
    memory = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.005):
            memory.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    started, before = time.perf_counter(), process.cpu_times().user
    _load(path)
    done.set()
    # The rest is mostly the system's time to hand over new memory, which varies with the machine.
    seconds, own = time.perf_counter() - started, process.cpu_times().user - before
    megabytes = (max(memory) - memory[0]) / 1e6
    return f"{seconds:.2f} s ({own:.2f} in user mode), {megabytes:,.0f} MB more at the peak"


if __name__ == "__main__":
    print(_cost(Path(sys.argv[1])))
