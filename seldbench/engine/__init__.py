"""Training, prediction, caches, devices and timing."""

import os
from pathlib import Path

HUGE_PAGES = "THP_MEM_ALLOC_ENABLE"
# PyTorch reads this once, when the process makes its first tensor.
if Path("/sys/kernel/mm/transparent_hugepage").is_dir():
    os.environ.setdefault(HUGE_PAGES, "1")
