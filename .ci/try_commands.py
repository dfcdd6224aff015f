"""Run each command of the installed package once, in an empty folder."""

import csv
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = Path(sys.executable).with_name("bayes-pe")
EXAMPLES, MEMBERS = 200, 7
#: Each command, and a key that its JSON must have.
ANSWERS = {
    "read a.csv": "examples",
    "forecast a.csv --save fit.nc --plot fit.png": "forecast",
    "prune a.csv --sizes 3": "recommended",
    "weigh a.csv --save-policy policy.json": "weights",
    "vote b.csv --with policy.json": "answers",
    "label a.csv b.csv --no-truth -n 20": "rows",
    "escalate a.csv --risk 0.15 --save escalation.nc": "cut",
    "cascade a.csv b.csv --costs a=10,b=1 --within 0.05": "steps",
    "mix a.csv b.csv --size 5": "best",
    "compare fit.nc b.csv": "ensembles",
    "stop fit.nc --max-size 15": "stop_at",
}


def write_votes(path: Path, skill: float) -> None:
    rng = random.Random(path.name)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["truth", *(f"m{member}" for member in range(MEMBERS))])
        for example in range(EXAMPLES):
            truth, other = ("cat", "dog") if example % 2 else ("dog", "cat")
            rate = rng.betavariate(skill, 2)
            writer.writerow([truth, *rng.choices([truth, other], [rate, 1 - rate], k=MEMBERS)])


def run(line: str, folder: Path) -> str:
    print("bayes-pe", line, flush=True)
    done = subprocess.run([PROGRAM, *line.split()], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    write_votes(folder / "a.csv", skill=5)
    write_votes(folder / "b.csv", skill=4)
    for line, key in ANSWERS.items():
        record = json.loads(run(f"{line} --json", folder))
        assert key in record, list(record)
    assert (folder / "fit.png").read_bytes().startswith(b"\x89PNG")
    run("report fit.nc --output report.html", folder)
    assert "</html>" in (folder / "report.html").read_text(encoding="utf-8")
    assert "90% interval" in run("demo", folder)
