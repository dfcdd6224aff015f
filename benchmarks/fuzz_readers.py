"""Damage small files of every layout at random, and read them.

    python -m benchmarks.fuzz_readers [--seconds 600] [--seed 0] [--keep FOLDER]

A file must give votes whose streamed tally is the same, or an `InputError`. Anything else is
printed once for each place that raises it, and the exit status is 1.
"""

import argparse
import gzip
import io
import json
import random
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import bayes_pe as bpe
from bayes_pe.readers.columns import table as batching

TOKENS = [
    *(bytes([byte]) for byte in b",;\t\n\r\"' []{}:\\-.#01\x00\xff\xe9"),
    *(b"null", b"NaN", b"1e999", b"-1", b"0.5", b"1,5", b"9" * 30, b"true", b"ERR", b"Total"),
    *(
        b"truth",
        b"id",
        b"correct",
        b"n",
        b"tokens",
        b"answer",
        b"model",
        b"\\ud800",
        b"\xef\xbb\xbf",
    ),
    *("²٣１".encode(), b"sep=;\n", b"[]", b"{}", b'""'),
]
VALUES = [None, "", "x", -1, 0, 1, 0.5, 10**30, float("nan"), True, "²", "\ud800"]
VALUES += [[], {}, [[]], [None], [1, 2, 3], [[1, 2], [3]], {"a": {"b": 1}}, {"answer": [1, 2]}]
OPTIONS = [
    *({"layout": layout} for layout in ("wide", "long", "lists", "counts", "histogram", "members")),
    *({"cells": cells} for cells in ("answers", "marks", "counts", "probabilities", "sets")),
    *({name: "id"} for name in ("groups", "weights", "clusters", "costs", "ignore", "truth")),
    *({name: "answer"} for name in ("answer", "mark", "count", "member", "ids", "failed_if")),
    *({name: value} for name in ("anonymous", "open_ended") for value in (True, False)),
    *({"header": 0}, {"header": 2}, {"quotes": False}, {"decimal": ","}, {"out_of": 3}),
    *({"extract": r"\w"}, {"normalise": str.upper}, {"normalise": False}, {"columns": "m*"}),
    *({"classes": ["a", "b"]}, {"abstain": "a"}, {"missing": "absent"}, {"encoding": "utf-16"}),
    *({"truth": {0: "a", 1: "b"}}, {"truth": ["a", "b"] * 3}),
]


def documents():
    """Lists of records, and whole JSON documents."""
    rows = [(at, "ab"[at % 2], ["abc"[(at * j) % 3] for j in range(3)]) for at in range(6)]
    cells = [
        lambda votes: votes,
        lambda votes: [[vote, 12] for vote in votes],
        lambda votes: dict(Counter(votes)),
        lambda votes: {f"m{j}": vote for j, vote in enumerate(votes)},
        lambda votes: [{"answer": vote, "correct": vote == "a", "tokens": 5} for vote in votes],
    ]
    found = [[{"id": i, "gold": t, "answers": cell(v)} for i, t, v in rows] for cell in cells]
    each = [(i, t, j, vote) for i, t, votes in rows for j, vote in enumerate(votes)]
    found += [
        [{"id": i, "truth": t, **{f"m{j}": a for j, a in enumerate(v)}} for i, t, v in rows],
        [{f"m{j}": int(a == t) for j, a in enumerate(v)} for _, t, v in rows],
        [{"id": i, "model": f"m{j}", "answer": a, "gold": t, "tokens": 7} for i, t, j, a in each],
        [{"id": i, "sample": j, "answer": a, "correct": a == t} for i, t, j, a in each],
        [{"id": i, "truth": t, "answer": v[1]} for i, t, v in rows],
        [{"id": i, "correct": v.count(t), "n": 3} for i, t, v in rows],
        [{"correct (out of 3)": k, "examples": 2 * k} for k in range(4)],
        [{"gold": t, "a": v.count("a"), "b": v.count("b")} for _, t, v in rows],
    ]
    scores = [["-1.5", "False"], ["-0.5", "True"]]
    common = {"filter": "none", "metrics": ["acc"], "doc": {"topic": "x"}}
    arguments = {f"gen_args_{j}": {"arg_0": "Q", "arg_1": f" {j}"} for j in range(2)}
    for kept, raw in ((scores, [[s] for s in scores]), (["1"], [["1", "0"]])):
        shared = {**common, "arguments": arguments, "resps": raw, "filtered_resps": kept}
        found.append(
            [{"doc_id": i, "target": str(i % 2), "acc": i % 2, **shared} for i in range(4)]
        )
    samples = [
        {"id": i, "epoch": j, "target": t, "scores": {"s": {"value": "IC"[a == t], "answer": a}}}
        | {"model_usage": {"m": {"total_tokens": 9}}}
        for i, t, j, a in each
    ]
    return found, {"status": "success", "eval": {"task": "t", "model": "m"}, "samples": samples}


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def archive(entries):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w") as file:
            for name, data in entries.items():
                file.writestr(name, data)

    return written(write)


def damage_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([0, 1, 1, 2, 5])):
        at, span = rng.randrange(len(data) + 1), rng.choice([0, 1, 1, 4, 30, 10**4])
        copied = data[(start := rng.randrange(len(data) + 1)) : start + 20]
        data[at : at + span] = rng.choice([rng.choice(TOKENS), b"", rng.randbytes(1), copied])
    return bytes(data)


def damage_value(value, rng, rate):
    if rng.random() < rate:
        return rng.choice(VALUES)
    if isinstance(value, dict):
        return {k: damage_value(v, rng, rate) for k, v in value.items() if rng.random() > rate}
    if isinstance(value, list):
        return [damage_value(item, rng, rate) for item in value if rng.random() > rate]
    return value


def damage_entry(data, rng):
    """Damage one file inside an archive, so that the archive itself still opens."""
    with zipfile.ZipFile(io.BytesIO(data)) as file:
        entries = {name: file.read(name) for name in file.namelist()}
    name = rng.choice([name for name in entries if "theme" not in name])
    return archive({**entries, name: damage_bytes(entries[name], rng)})


def cases(rng):
    tables, log = documents()
    frames = [pd.DataFrame(records) for records in tables[:-2]]
    texts = [f.to_csv(index=False, sep=sep).encode() for f in frames for sep in ",;\t"]
    texts += [f.to_json(orient=o).encode() for f in frames for o in ("columns", "index", "split")]
    flat, answers = frames[5:], np.arange(18).reshape(6, 3) % 2
    archives = [written(lambda b, f=f: f.to_excel(b, index=False)) for f in flat[:3]]
    archives.append(written(lambda b: np.savez(b, votes=answers, truth=answers[:, 0])))
    samples = {f"samples/{at}.json": json.dumps(s) for at, s in enumerate(log["samples"])}
    archives.append(archive({"header.json": json.dumps(log), **samples}))
    binary = [f.to_parquet() for f in (frames[0], *frames[2:5], *flat)] + archives
    binary += [written(lambda b: np.save(b, answers)), gzip.compress(texts[15], mtime=0)]

    def records():
        chosen = [damage_value(r, rng, rng.choice([0, 0.02, 0.1])) for r in rng.choice(tables)]
        return "\n".join(map(json.dumps, chosen)).encode()

    makers = [
        lambda: damage_bytes(rng.choice(texts), rng),
        lambda: damage_bytes(rng.choice(texts[15:39]), rng),
        lambda: damage_bytes(rng.choice(binary), rng),
        lambda: damage_entry(rng.choice(archives), rng),
        lambda: json.dumps(damage_value(rng.choice([log, *tables]), rng, 0.02)).encode(),
        lambda: damage_bytes(records(), rng),
        records,
    ]
    while True:
        options = {
            k: v for _ in range(rng.choice([0, 0, 1, 2])) for k, v in rng.choice(OPTIONS).items()
        }
        yield rng.choice(makers)(), options


def check(source, options):
    """Whether the source was read. A source that is read whole must also stream."""
    try:
        votes = bpe.read_votes(source, **options)
    except bpe.InputError:
        return False
    assert 0 <= votes.accuracy() <= 1 + 1e-9
    tally, whole = bpe.read_tally(source, **options), votes.tally()
    assert (tally.kind, tally.strata, tally.source) == (whole.kind, whole.strata, whole.source)
    assert np.array_equal(tally.patterns.keys, whole.patterns.keys)
    assert np.allclose(tally.mass, whole.mass)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the files that fail")
    args = parser.parse_args()
    warnings.simplefilter("error", RuntimeWarning)
    warnings.simplefilter("ignore", bpe.BayesPEWarning)
    rng, outcomes, places = random.Random(args.seed), Counter(), set()
    end, usual = time.monotonic() + args.seconds, batching.BATCH
    with tempfile.TemporaryDirectory() as folder:
        path, other = Path(folder) / "votes", Path(folder) / "other"
        other.write_text("id,truth,answer\n" + "".join(f"{i},{'ab'[i % 2]},a\n" for i in range(6)))
        for data, options in cases(rng):
            if time.monotonic() > end:
                break
            path.write_bytes(data)
            batching.BATCH = rng.choice([usual, usual, 96])
            role = rng.choice(["alone"] * 8 + ["truth", "member"])
            source = {"alone": path, "truth": other, "member": [path, other]}[role]
            options = {**options, "truth": path} if role == "truth" else options
            try:
                outcomes["read" if check(source, options) else "refused"] += 1
            except Exception as error:
                outcomes["failed"] += 1
                frames = traceback.extract_tb(error.__traceback__)
                frame = [f for f in frames if "site-packages" not in f.filename][-1]
                if (place := f"{Path(frame.filename).name}-{frame.lineno}") not in places:
                    places.add(place)
                    print(place, f"{error!r:.200}", role, batching.BATCH, options, flush=True)
                    if args.keep:
                        args.keep.mkdir(exist_ok=True)
                        (args.keep / place).write_bytes(data)
    print(", ".join(f"{outcomes[name]:,} {name}" for name in ("read", "refused", "failed")))
    sys.exit(bool(places))


if __name__ == "__main__":
    main()
