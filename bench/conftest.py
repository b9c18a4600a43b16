import sys
from pathlib import Path

# The benchmarks import each other as they do when run as scripts.
sys.path.insert(0, str(Path(__file__).parent))
