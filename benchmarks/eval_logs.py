"""One-vote accuracy of evaluation logs, against the figure of the tool that wrote each one.

    python -m benchmarks.eval_logs

Needs ``inspect-ai`` and ``lm-eval``. The models are mocks, so nothing is downloaded. Exits with 1
if any figure differs.
"""

import math
import os
import random
import sys
import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path

import bayes_pe as bpe

EXAMPLES, EPOCHS = 40, 5
WORDS = ["ox", "élan", "heron", "a grey squirrel", "crème brûlée à l'été"]
CITIES = ["Paris", "Lyon", "Nice", "Lille"]
EITHER = [["Paris", "Lyon"], "Lyon", ["Nice", "Lille", "Paris"], "Lille"]
NUMBERS = ["1,200", "7", "35", "12,000"]


def inspect_runs(folder):
    """(name, logs, reading options, Inspect's accuracy) for each run."""
    import inspect_ai
    from inspect_ai import scorer as scorers
    from inspect_ai import solver as solvers
    from inspect_ai.dataset import MemoryDataset, Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    rng = random.Random(0)

    def mock(forms, answers=CITIES, name="model", skill=0.5):
        def reply(messages, *_):
            known = answers[int(messages[-1].text.split("#")[1]) % len(answers)]
            said = known if rng.random() < skill else rng.choice(answers)
            output = ModelOutput.from_content(name, rng.choice(forms).format(said))
            output.usage = ModelUsage(input_tokens=5, output_tokens=5, total_tokens=10)
            return output

        return get_model(f"mockllm/{name}", custom_outputs=reply, memoize=False)

    @solvers.solver
    def failing(fails):
        async def solve(state, generate):
            if fails(state):
                raise RuntimeError("The sandbox is down.")
            return await generate(state)

        return solve

    @scorers.scorer(metrics={"right": [scorers.accuracy()], "brief": [scorers.accuracy()]})
    def rubric():
        async def score(state, target):
            text = state.output.completion
            return scorers.Score(value={"right": target.text in text, "brief": len(text) < 6})

        return score

    @scorers.scorer(metrics=[scorers.accuracy()])
    def undecided():
        async def score(state, target):
            text = state.output.completion
            value = math.nan if rng.random() < 0.3 else float(text == target.text)
            return scorers.Score(value=value, answer=text)

        return score

    def task(scorer, solver=None, targets=CITIES, choices=None):
        samples = [
            Sample(f"Question #{at}#", choices, targets[at % len(targets)])
            for at in range(EXAMPLES)
        ]
        solver = solver or solvers.generate()
        return inspect_ai.Task(samples, solver=solver, scorer=scorer, epochs=EPOCHS)

    def reported(log, score=0):
        metrics = log.results.scores[score].metrics
        return (metrics.get("accuracy") or metrics["mean"]).value

    def run(name, task, model, **settings):
        logs = str(folder / name)
        settings = {"fail_on_error": False, "log_realtime": False} | settings
        return logs, inspect_ai.eval(task, model, log_dir=logs, display="none", **settings)

    bare, wordy = ["{}"], ["{}", "It is {}", "I would say {}"]
    tagged = ["ANSWER: {}", "ANSWER: {}", "So **{}**", "No idea"]
    plain = [number.replace(",", "") for number in NUMBERS]
    lettered = task(scorers.choice(), solvers.multiple_choice(), "ABCD", CITIES)
    flaky = failing(lambda state: state.sample_id % 10 == 0 or rng.random() < 0.2)
    for name, given, model in [
        ("match", task(scorers.match()), mock(bare)),
        ("match, sentences", task(scorers.match()), mock(wordy)),
        ("match, numeric", task(scorers.match(numeric=True), None, plain), mock(wordy, NUMBERS)),
        ("includes", task(scorers.includes()), mock(wordy)),
        ("exact", task(scorers.exact()), mock(wordy)),
        ("answer", task(scorers.answer("word")), mock(tagged)),
        ("pattern, two groups", task(scorers.pattern(r": (\w+)|\*(\w+)\*")), mock(tagged)),
        ("choice", lettered, mock(tagged, "ABCD")),
        ("errors", task(scorers.match(), flaky), mock(bare)),
        ("unscored", task(undecided()), mock(bare)),
    ]:
        logs, (log,) = run(name, given, model)
        yield name, logs, {}, reported(log)

    logs, (log,) = run("rubric", task(rubric()), mock(wordy), log_format="json")
    for at, score in enumerate(log.results.scores):
        yield "mapping, as JSON", logs, {"scorer": score.name}, reported(log, at)

    models = [mock(bare, name="strong", skill=0.8), mock(bare, name="weak", skill=0.1)]
    logs, both = run("two", task(scorers.match()), models, max_tasks=1)
    yield "two models", logs, {}, sum(map(reported, both)) / 2

    logs, (log,) = run("targets", task(scorers.match(), None, EITHER), mock(bare))
    yield "several targets", logs, {"cells": "answers"}, reported(log)

    @inspect_ai.task
    def part(start=0, seed=None):
        numbers = range(start, start + EXAMPLES)
        samples = MemoryDataset(
            [Sample(f"Question #{at}#", None, CITIES[at % 4]) for at in numbers]
        )
        if seed is not None:
            samples.shuffle(seed)
        return inspect_ai.Task(samples, scorer=scorers.match())

    for name, parts in {
        "shuffled, no ids": [part(seed=seed) for seed in range(5)],
        "two task_args": [part(start) for start in (0, EXAMPLES)],
    }.items():
        logs, each = run(name, parts, mock(bare), max_tasks=1)
        yield name, logs, {}, sum(map(reported, each)) / len(each)

    calls = iter(range(10 * EXAMPLES * EPOCHS))
    once = task(scorers.match(), failing(lambda _: next(calls) == 2 * EXAMPLES))
    logs = str(folder / "retry")
    settings = {"retry_wait": 0.01, "retry_cleanup": False, "max_samples": 1, "display": "none"}
    _, (log,) = inspect_ai.eval_set(once, logs, model=mock(bare), **settings)
    yield f"retry, {len(list(Path(logs).glob('*.eval')))} logs", logs, {}, reported(log)


def harness_runs(folder):
    """(name, logs, reading options, the harness's figure) for each task and metric."""
    import datasets
    import lm_eval
    from lm_eval.api.model import LM
    from lm_eval.loggers import EvaluationTracker
    from lm_eval.tasks import TaskManager

    rng = random.Random(0)

    class Mock(LM):
        def loglikelihood(self, requests):
            return [(self.likelihood(request), rng.random() < 0.4) for request in requests]

        def likelihood(self, request):
            right = request.args[0] and request.args[1].strip() == request.doc["word"]
            return -rng.uniform(1, 4 if right else 9)

        def loglikelihood_rolling(self, requests):
            raise NotImplementedError

        def generate_until(self, requests):
            return [self.reply(request.doc) for request in requests]

        def reply(self, doc):
            # Where the task repeats a question, equal replies let its first stand for them all.
            own = random.Random(doc["question"]) if doc["steady"] else rng
            number = doc["number"] if own.random() < 0.5 else own.choice(NUMBERS)
            return own.choice(["So {}.", "So {}.", "It makes {}.", "Who knows?"]).format(number)

    def passes(doc, results):
        return {"pass@1": sum(doc["number"] in text for text in results[0]) / len(results[0])}

    def documents(steady):
        rows = []
        for at in range(EXAMPLES):
            choices, gold, number = rng.sample(WORDS, 4), rng.randrange(4), rng.choice(NUMBERS)
            row = {"question": f"Question {at}", "choices": choices, "gold": gold}
            row |= {"word": choices[gold], "golds": [gold, (gold + 1) % 4], "steady": steady}
            row["aliases"] = ["7", number]
            rows.append(row | {"number": number, "plain": number.replace(",", "")})
        return {"test": datasets.Dataset.from_list(rows)}

    def metrics(*names, **settings):
        common = {"aggregation": "mean", "higher_is_better": True, **settings}
        return {"metric_list": [{"metric": name, **common} for name in names]}

    def filters(**steps):
        return {"filter_list": [{"name": name, "filter": each} for name, each in steps.items()]}

    def first_match(pattern):
        return [{"function": "regex", "regex_pattern": pattern}, {"function": "take_first"}]

    number = r"([0-9,]*[0-9])"
    choice = {"output_type": "multiple_choice", "doc_to_choice": "choices", "doc_to_target": "gold"}
    several = ("acc", "acc_norm", "acc_bytes", "acc_mutual_info", "exact_match")
    text = {"output_type": "generate_until", "doc_to_target": "plain"}
    text["generation_kwargs"] = {"until": ["\n"]}
    matched = text | metrics("exact_match", regexes_to_ignore=[","])
    matched |= filters(strict=first_match(f"So {number}"), loose=first_match(number))
    aliased = matched | {"doc_to_target": "aliases"} | filters(loose=first_match(number))
    code = text | metrics("pass@1") | filters(all=[{"function": "take_first_k", "k": 8}])
    tasks = {
        "choices": (choice | metrics(*several), [{"mark": name} for name in several]),
        "only_acc_norm": (choice | metrics("acc_norm") | {"doc_to_target": "word"}, [{}]),
        "no_delimiter": (choice | metrics("acc_norm") | {"target_delimiter": ""}, [{}]),
        "two_targets": (choice | metrics("acc_norm") | {"doc_to_target": "golds"}, [{}]),
        "last_word": (
            {"output_type": "loglikelihood", "doc_to_target": "word"} | metrics("acc"),
            [{}],
        ),
        "filters": (matched, [{"scorer": "strict"}, {"scorer": "loose"}]),
        "repeats": (matched | {"repeats": 4}, [{"scorer": "loose", "extract": number}]),
        "aliases": (aliased | {"repeats": 4}, [{"extract": number}]),
        "pass_rate": (code | {"repeats": 8, "process_results": passes}, [{}]),
    }
    manager = TaskManager(include_defaults=False)
    for name, (config, readings) in tasks.items():
        data = documents(steady="repeats" in config and name != "pass_rate")
        config = config | {"task": name, "test_split": "test", "doc_to_text": "question"}
        config["custom_dataset"] = lambda data=data, **_: data
        tracker = EvaluationTracker(output_path=str(folder / name))
        results = lm_eval.simple_evaluate(
            Mock(), tasks=[config], task_manager=manager, bootstrap_iters=0
        )
        samples = results.pop("samples")
        tracker.general_config_tracker.log_experiment_args("mock", "model=mock", None, None, False)
        tracker.save_results_aggregated(results, samples)
        tracker.save_results_samples(name, samples[name])
        for options in readings:
            metric = options.get("mark", config["metric_list"][0]["metric"])
            first = config.get("filter_list", [{"name": "none"}])[0]["name"]
            figure = results["results"][name][f"{metric},{options.get('scorer', first)}"]
            yield name, folder / name, options, figure


def main():
    os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1", TQDM_DISABLE="1")
    warnings.simplefilter("ignore", bpe.InputWarning)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for tool, runs in {"inspect-ai": inspect_runs, "lm-eval": harness_runs}.items():
            for name, logs, options, theirs in runs(Path(folder) / tool):
                try:
                    votes = bpe.read_votes(logs, **options)
                    ours, read = votes.accuracy(1), f"{votes.n_members} × {votes.kind}"
                except bpe.InputError as error:
                    ours, read = math.nan, str(error)
                flags = " ".join(f"--{key} {value}" for key, value in options.items())
                rows.append((f"{tool} {version(tool)}", f"{name} {flags}", theirs, ours, read))
    print(f"{'Tool':<20}{'Run':<50}{'Theirs':>8}{'Ours':>8}  {'Agree':<7}Votes")
    agreed = [abs(theirs - ours) < 1e-9 for _, _, theirs, ours, _ in rows]
    for (tool, name, theirs, ours, read), same in zip(rows, agreed, strict=True):
        print(f"{tool:<20}{name:<50}{theirs:>8.2%}{ours:>8.2%}  {'yes' if same else 'NO':<7}{read}")
    return int(not all(agreed))


if __name__ == "__main__":
    sys.exit(main())
