"""Gate a release on the command's exit code, and read its figures from JSON."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

NOT_PASSED = 3

rng = np.random.default_rng(0)
counts = rng.binomial(15, rng.beta(4, 2, 500))

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "counts.csv")
    np.savetxt(path, counts, fmt="%d", header="right", comments="")
    command = [sys.executable, "-m", "bayes_pe", "forecast", path, "--out-of", "15"]
    command += ["--sizes", "51", "--floor", "0.72", "--prob", "0.95", "--json"]
    done = subprocess.run(command, capture_output=True, text=True)

if done.returncode not in (0, NOT_PASSED):
    sys.exit(done.stderr)
result = json.loads(done.stdout)
row = result["forecast"][0]
print(f"{row['size']} members: {row['mean']:.1%} ({row['lower']:.1%} to {row['upper']:.1%})")
gate = result["gate"]
if gate["passed"]:
    print("Release.")
elif gate["outcome"] == "undecided":
    print(f"Hold the release: too few examples to tell. It takes about {gate['examples_needed']}.")
else:
    print("Hold the release: it is below the floor.")
for warning in result["warnings"]:
    print(warning["code"], warning["message"])
