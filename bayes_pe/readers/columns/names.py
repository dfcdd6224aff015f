"""What a column's name says about its role."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from bayes_pe.answers.labels import quoted
from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_MEMBERS


def _any(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


_THING = _any("example item question problem doc document instance task image img pair record q")
_NUMBERED = _any("id idx index num number no name key")
_WHO = _any("member model worker annotator judge rater voter coder labell?er classifier estimator")
_ANSWER = _any("answer ans label class value target")
_COUNTED = _any("votes samples members models trials attempts answers runs responses trees")
_RIGHT = _any("correct right hits successes passed")
_AMOUNT = _any("n num no nr number count total")

#: For each role, patterns for a whole name after `key`, the most telling first.
_ROLES = {
    "id": (
        rf"id|{_THING}_?{_NUMBERED}|(?:unique|row|case)_?id|row_?index|uid|uuid|guid",
        r"example|item|instance|task|object|image|case|file_?name|sample(?:_?id)?",
        rf"(?!{_WHO}_|user_|run_|seed_|class_|label_|group_|cluster_).+_id",
        r"index|idx|row|no|nr|unnamed_0|index_level_0",
        r"question|problem|prompt|query|input|text|sentence",
    ),
    "truth": (
        rf"(?:truth|gold|golden|ground_?truths?|gts?|true|actual|expected)(?:_?{_ANSWER}s?)?"
        rf"|y_(?:true|test|val)|(?:correct|right|reference)_?{_ANSWER}|answer_key|gold_standard",
        r"targets?|reference|y|obs",
        r"labels?|class",
        r"answer",
        r"solution",
    ),
    "member": (
        rf"{_WHO}(?:_?{_NUMBERED})?",
        rf"(?:user|tree|system|llm|agent|expert|reviewer|seed|run)(?:_?{_NUMBERED})?",
    ),
    "repeat": (
        rf"(?:sample|epoch|attempt|repeat|repetition|rep|trial|draw|rollout|generation)"
        rf"(?:_?{_NUMBERED})?",
        rf"(?:completion|response|solution)_?{_NUMBERED}",
    ),
    "answer": (
        rf"(?:y_)?(?:pred|prediction|predicted|extracted|parsed)(?:_?{_ANSWER})?s?"
        rf"|(?:model|final|generated)_?{_ANSWER}s?"
        r"|y_?hat|votes?|(?:all|sampled)_answers",
        r"(?:answer|response|output|sample|completion|generation|verdict|judge?ment|guess)s?",
        r"labels?|annotations?|ratings?|choice|class|value|(?:answer|vote|label)_counts|counts",
    ),
    "mark": (
        r"(?:is_?)?(?:corrects?|right)|correctness|marks?|pass(?:ed)?|success|acc|exact_match",
        r"scores?|rewards?",
    ),
    "cost": (
        r"(?:(?:n|num|completion|output|total)_)?tokens|token_counts?|costs?(?:_usd)?|prices?",
    ),
    "count": (
        rf"(?:{_AMOUNT}_?(?:of_)?)?{_RIGHT}(?:_(?:{_COUNTED}|count))?(?:_(?:out_)?of_\d+)?",
        rf"{_COUNTED}_{_RIGHT}|k|s|c",
        r"counts?",
    ),
    "out_of": (rf"n|total|out_of|(?:{_AMOUNT}_?(?:of_)?)?{_COUNTED}",),
    "frequency": (
        rf"freq|frequency|(?:{_AMOUNT}_(?:of_)?)?(?:examples|questions|items|rows|cases|problems)",
        r"counts?",
    ),
}
_PATTERNS = {role: [re.compile(p) for p in patterns] for role, patterns in _ROLES.items()}

_ABOUT = _any(
    "id idx index text question prompt split fold weights? confidence conf probs? proba scores? "
    "probability logprobs? logits? group cluster category subject topic difficulty level time "
    "timestamp date latency duration seconds tokens cost price length len source dataset batch "
    "notes? comments? flag flagged version year age sex gender language lang type status "
    "agreement choices options tags messages explanation rationale temperature"
)
_POOLED = _any("majority plurality consensus ensemble aggregated? maj")
_SIZES = _any("width height")
_FAILED = _any(
    "err errors? errored failed failure exception timeout timed_out invalid refused refusal "
    "cancell?ed skipped truncated crashed"
)
_FAILURE = rf"(?:.*_)?{_FAILED}(?:_(?:message|msg|type|flag|code))?"
_METADATA = re.compile(
    rf"(?:is|has|n|num)_(?!correct|right).*|(?:.*_)?{_ABOUT}|{_POOLED}(?:_\D*)?|{_SIZES}|{_FAILURE}"
)
_MODELS = _any(
    r"svm svc knn rf forest trees? dt et gbm gbdt xgb lgbm? lightgbm \w*boost(?:ing)? bayes g?nb "
    r"lda qda mlp nn logistic logreg lr linear ridge lasso glm \w*net cnn rnn lstm \w*berta? vit "
    "(?:chat)?gpt claude sonnet opus haiku llama mi[sx]tral gemini gemma qwen deepseek phi grok "
    f"llm clf {_WHO} preds? predictions?"
)
#: Words that suggest what a column is, wherever they stand in its name.
_HINTS = {
    kind: re.compile(rf"(?:^|_){words}(?:_|$|\d)")
    for kind, words in {
        "truth": _any("humans? manual experts? gold truth true actual reference oracle"),
        "blend": _any(f"{_POOLED} blend(?:ed)? stack(?:ed|ing)? voting"),
        "summary": _any("combined final avg mean best"),
        "answer": _any("preds? predictions? labels? votes? verdicts? annotator rater worker coder"),
        "id": _any("id idx index question prompt text"),
        "correct": _any("corrects? correctness right acc exact_match scored graded"),
        "option": "^" + _any("options? choices? distractors? endings?") + r"_?[\da-j]$",
        "probability": _any("p probs? proba probability oof"),
        "failure": f"^{_FAILURE}$",
        "valid": _any("valid ok parsed completed finished") + "$",
        # A version or a size, as in "owl-7b", is a model's.
        "model": rf"(?:{_MODELS}|\d+[bm]|v\d+)",
    }.items()
}
_SAYS_MARK = re.compile(r"(?:^|_)(?:corrects?|right|scored|graded)(?:_|$|\d)")
_PREDICTED = _any("pred(?:iction|icted)?s? answer")
_PREDICTS = re.compile(rf"(.+)_{_PREDICTED}|(?:y_)?{_PREDICTED}_(.+)")
#: The name of a column that was given none.
UNNAMED = re.compile(r"column\d+")


@lru_cache(maxsize=2 * MAX_MEMBERS)
def key(name: str) -> str:
    """A name without its case and punctuation: "Gold Label" and "goldLabel" are "gold_label"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=Id$)", "_", name[:200])
    return "_".join(re.findall(r"[^\W_]+", spaced.casefold()))


@lru_cache(maxsize=2 * MAX_MEMBERS)
def _ranks(word: str) -> dict[str, int]:
    return {
        role: at
        for role, patterns in _PATTERNS.items()
        for at, pattern in reversed(list(enumerate(patterns)))
        if pattern.fullmatch(word)
    }


def rank(name: str, role: str) -> int | None:
    """How well a name fits a role, 0 being best; None if it does not."""
    return _ranks(key(name)).get(role)


def named(columns: Iterable[str], role: str) -> list[str]:
    """The columns whose names fit a role, the best first."""
    ranks = {name: at for name in columns if (at := rank(name, role)) is not None}
    return sorted(ranks, key=ranks.__getitem__)


def best(columns: Iterable[str], role: str) -> str | None:
    """The column whose name fits a role best, if any does."""
    return next(iter(named(columns, role)), None)


def has_role(name: str) -> bool:
    """Whether a name is one that headers use."""
    return bool(_ranks(key(name)))


def says_mark(name: str) -> bool:
    """Whether a name says that its column marks votes as right or wrong, as "svm_correct" does."""
    return rank(name, "mark") == 0 or _SAYS_MARK.search(key(name)) is not None


def is_metadata(name: str) -> bool:
    """Whether a name is for something other than one member's votes."""
    return _METADATA.fullmatch(key(name)) is not None


def for_each(name: str, member: str) -> str:
    """The pattern that fits each member's column of this kind: "*_error" for "svm_error"."""
    words = (predictor(member) or key(member)).split("_")
    return re.sub("(?i)" + r"[\W_]*".join(words), "*", name, count=1)


def is_other(name: str) -> bool:
    """Whether a name gives its column a role other than a member's."""
    about = is_metadata(name) or is_metadata(name.partition(".")[0])
    roles = _ranks(key(name)).keys() & {"id", "truth", "member", "repeat", "cost"}
    return len(name) > 1 and (about or bool(roles) or hints(name, "option"))


def hints(name: str, kind: str) -> bool:
    """Whether a word in a name suggests this kind of column. That raises or lays a doubt."""
    versioned = kind == "model" and re.search(r"[^\W\d]-\d", name) is not None
    return versioned or _HINTS[kind].search(key(name)) is not None


def predictor(name: str) -> str | None:
    """Whose predictions a name says that its column holds: "svm" for "svm_pred" or "pred_svm"."""
    found = _PREDICTS.fullmatch(key(name))
    return (found[1] or found[2]) if found and not (has_role(name) or is_metadata(name)) else None


def owner(name: str, members: Iterable[str]) -> str | None:
    """The member that a column is about: "svm" or "svm_pred" for "svm_error"."""
    own = (m for m in members if f"_{predictor(m) or key(m)}_" in f"_{key(name)}_" and m != name)
    return max(own, key=len, default=None)


def family(name: str) -> str:
    """As `stem`, with single letters as a series too."""
    return "#" if len(name) == 1 else stem(name)


def stem(name: str) -> str:
    """What the names of a numbered series share: "tree_#" for "tree_7"."""
    return re.sub(r"\d+|(?<=_)[a-z]$", "#", key(name))


def match(columns: Sequence[str], name: str) -> str | None:
    """The column that the user means by a name, whatever its case and spacing."""
    if name in columns:
        return name
    for form in (key, lambda column: key(column.rpartition(".")[2])):
        if key(name) and len(found := [c for c in columns if form(c) == key(name)]) == 1:
            return found[0]
    return None


def find(columns: Sequence[str], name: str, option: str) -> str:
    """As `match`, but the column must exist."""
    if (found := match(columns, name)) is None:
        raise InputError(
            f"{option} names the column {name!r}, but the columns are {quoted(columns, 12)}."
        )
    return found


def find_all(columns: Sequence[str], patterns: Iterable[str], option: str) -> list[str]:
    """The columns for names that may hold the wildcards * and ?."""
    found, known = [], set(columns)
    for pattern in patterns:
        if pattern in known:
            found.append(pattern)
            continue
        fitting = [c for c in columns if fnmatchcase(c.casefold(), pattern.casefold())]
        found += fitting or [find(columns, pattern, option)]
    return list(dict.fromkeys(found))


def distinct_names(header: Iterable[str]) -> list[str]:
    """A header with its gaps filled by position; repeated names are refused."""
    names = [name.strip() or f"column{at}" for at, name in enumerate(header, 1)]
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise InputError(
                f"More than one column is named {quoted([name])}. Rename them; or, if that row "
                "is not the header, give the right one in --header (header=), 0 for none."
            )
        seen.add(name)
    return names
