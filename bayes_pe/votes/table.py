"""The vote table."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT
from bayes_pe.answers.coding import check_shape
from bayes_pe.answers.probabilities import notes_for
from bayes_pe.answers.rule import Rule, RuleKeywords
from bayes_pe.answers.scheme import Missing, Reading
from bayes_pe.arguments import check_sizes, spelled_out
from bayes_pe.build.arrays import counts_fields, table_fields
from bayes_pe.build.from_estimator import estimator_fields
from bayes_pe.build.from_probabilities import probability_fields
from bayes_pe.errors import InputError
from bayes_pe.metrics.metric import Metric
from bayes_pe.notes import warn
from bayes_pe.votes.columns import VoteColumns, no_truth
from bayes_pe.votes.counting import Counted, count_votes
from bayes_pe.votes.design import Design
from bayes_pe.votes.observed import agreed, hard_score, make_rule, require_at_hand
from bayes_pe.votes.soft import soft_score
from bayes_pe.votes.tally import Tally
from bayes_pe.votes.unlabelled import against_peers


class Votes(VoteColumns):
    """What each member answered on each example, and the truth.

    Build one with `from_predictions`, `from_probabilities`, `from_correct`, `from_counts`,
    `from_estimator` or `bayes_pe.read_votes`. They check the input; the fields are trusted from
    then on. `VoteColumns` describes them.

    Examples
    --------
    >>> votes = Votes.from_predictions([["a", "a", "b"], ["a", "b", "b"]], ["a", "a"])
    >>> votes.accuracy()
    0.5
    """

    @classmethod
    def from_predictions(
        cls,
        predictions: Any,
        truth: Any = None,
        *,
        members: Any = None,
        ids: Any = None,
        groups: Any = None,
        weights: Any = None,
        clusters: Any = None,
        costs: Any = None,
        scores: Any = None,
        anonymous: bool | None = None,
        open_ended: bool | None = None,
        abstain: Any = (),
        normalise: Callable[[str], Any] | bool | Literal["math"] = True,
        classes: Any = None,
        missing: Missing | None = None,
    ) -> "Votes":
        """Votes from each member's answer.

        Parameters
        ----------
        predictions : table of (example, member)
            An array, a pandas, Polars or xarray table, a mapping from member to answers, or a list
            of answers per example, of any lengths. A masked cell is a member that was not asked.
            An array of (example, member, class) probabilities gives each member's likeliest class,
            and is kept for a soft vote.
        truth : array of (example,), or the name of a column of `predictions`, optional
            Examples whose truth is None or NaN are kept apart as `unlabelled`, and those with no
            vote are left out; `notes` counts both. With no truth at all, only stability can be
            scored. An example with several right answers has a set of them, or a list of their
            texts.
        members : sequence of str, optional
            Names; by default the table's column names or positions.
        ids, groups, weights, clusters : array of (example,) or column name, optional
            Names of the examples, groups to forecast apart, sampling weights, and sets of related
            examples.
        costs : number, or array of (member,) or (example, member), optional
            The price or tokens of a vote.
        scores : table of (example, member), optional
            A log-probability, a confidence or a verifier's reward for each vote, or NaN. `weigh`,
            `escalate` and `cascade` use them as far as the labels show that they help.
        anonymous : bool, optional
            The votes are samples, so a column means nothing. This is the default for lists of
            different lengths, and for open-ended text with no column names.
        open_ended : bool, optional
            Answers never seen can still appear. By default this is judged from the answers.
        abstain : value or sequence, optional
            Answers that mean failure, beside empty cells and words such as "ERR" and "[invalid]".
        normalise : bool, "math" or callable
            True ignores case, spacing and how a number is written; False compares text exactly. A
            function gets each answer as text, and returns what to compare, or None for a failure.
            ``"math"`` also merges equal mathematics, and needs the ``math`` extra.
        classes : sequence, optional
            Every possible answer, in order; any other is a failure. The second of two is the
            positive class. For probabilities, this is also the order of the last axis.
        missing : {"abstain", "absent"}, optional
            Whether an empty cell is a failed vote or a member that was not asked. By default it
            is a failed vote, unless most cells are empty.

        Examples
        --------
        >>> Votes.from_predictions([["[invalid]", "[invalid]", "7"], ["2", "3"]], [7, 2]).accuracy()
        0.75
        """
        reading = Reading(open_ended, abstain, normalise, classes, missing)
        extras = {"ids": ids, "groups": groups, "weights": weights, "clusters": clusters}
        extras.update(costs=costs, scores=scores, members=members, anonymous=anonymous)
        return cls._announce(table_fields(predictions, truth, reading, graded=False, **extras))

    @classmethod
    def from_probabilities(
        cls,
        probabilities: Any,
        truth: Any = None,
        *,
        classes: Any = None,
        logits: bool = False,
        members: Any = None,
        ids: Any = None,
        groups: Any = None,
        weights: Any = None,
        clusters: Any = None,
        costs: Any = None,
        anonymous: bool | None = None,
    ) -> "Votes":
        """Votes from each member's class probabilities, which ``rule="soft"`` averages.

        Parameters
        ----------
        probabilities : array of (example, member, class), table of (example, member), or mapping
            A table holds the probability of the second of two classes, or of the class that a
            column names, as ``svm_p_fraud`` does. A mapping has, for each member, what its
            ``predict_proba`` returned, or that one column. NaN is a failed vote, and a masked cell
            a member that was not asked. Sums that rounding moved are set to 1. Probabilities that
            score below chance are refused.
        truth : array of (example,), or the name of a table's column, optional
        classes : sequence, optional
            The label of each class, in order; the second of two is the positive class. By default
            0, 1, …, or the truth's labels, sorted. It is needed if scikit-learn would sort those
            another way, as it does "Spam" and "ham". Columns that name their classes keep them.
        logits : bool
            The values are logits or log-probabilities, to be passed through a softmax.
        members, ids, groups, weights, clusters, costs, anonymous
            As in `from_predictions`.

        Examples
        --------
        >>> votes = Votes.from_probabilities([[0.9, 0.4, 0.4], [0.2, 0.1, 0.3]], [1, 0])
        >>> votes.accuracy(), votes.accuracy(rule="soft")
        (0.5, 1.0)
        """
        extras = {"ids": ids, "groups": groups, "weights": weights, "clusters": clusters}
        extras.update(costs=costs, members=members, anonymous=anonymous)
        fields = probability_fields(probabilities, truth, classes, logits, **extras)
        warn(notes_for(Rule("soft"), fields["notes"]))
        return cls(**fields)

    @classmethod
    def from_correct(
        cls,
        table: Any,
        *,
        truth: Any = None,
        members: Any = None,
        ids: Any = None,
        groups: Any = None,
        weights: Any = None,
        clusters: Any = None,
        costs: Any = None,
        anonymous: bool | None = None,
        abstain: Any = (),
        missing: Missing | None = None,
    ) -> "Votes":
        """Votes from a table that says whether each member was right.

        Parameters
        ----------
        table : table of (example, member)
            0/1, ±1, True/False or yes/no.
        truth : array of (example,), optional
            The true classes, which per-class metrics need.
        members, ids, groups, weights, clusters, costs, anonymous, abstain, missing
            As in `from_predictions`.

        Examples
        --------
        >>> Votes.from_correct([[1, 1, 0], [0, 0, 1]]).accuracy()
        0.5
        """
        reading = Reading(open_ended=False, abstain=abstain, missing=missing)
        extras = {"ids": ids, "groups": groups, "weights": weights, "clusters": clusters}
        extras.update(costs=costs, members=members, anonymous=anonymous)
        return cls._announce(table_fields(table, truth, reading, graded=True, **extras))

    @classmethod
    def from_counts(
        cls,
        counts: Any,
        n: Any,
        *,
        truth: Any = None,
        ids: Any = None,
        groups: Any = None,
        weights: Any = None,
        clusters: Any = None,
    ) -> "Votes":
        """Votes from the number of right members on each example.

        Parameters
        ----------
        counts : array of (example,)
        n : int or array of (example,)
            The number of votes.
        truth : array of (example,), optional
            The true classes, which per-class metrics need.
        ids, groups, weights, clusters
            As in `from_predictions`.

        Examples
        --------
        >>> Votes.from_counts([5, 2, 2], n=[5, 5, 4]).accuracy()
        0.5
        """
        extras = {"ids": ids, "groups": groups, "weights": weights, "clusters": clusters}
        return cls._announce(counts_fields(counts, n, truth, **extras))

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        oob: bool = False,
        probabilities: bool = False,
        members: Any = None,
        ids: Any = None,
        groups: Any = None,
        weights: Any = None,
        clusters: Any = None,
        costs: Any = None,
        anonymous: bool = False,
    ) -> "Votes":
        """The votes of a fitted scikit-learn ensemble's members.

        Parameters
        ----------
        estimator
            A forest, bagging, AdaBoost or voting classifier, alone or inside a pipeline or a
            parameter search; XGBoost or LightGBM in forest mode; or a list or mapping of fitted
            classifiers.
        X, y
            Examples that the estimator was not trained on, and their truth.
        oob : bool
            X and y are the training rows; see `from_oob`.
        probabilities : bool
            Work out the members' probabilities now. By default that waits until a soft vote is
            asked for, so X must not change before then, and a pickle leaves them behind.
        members, ids, groups, weights, clusters, costs, anonymous
            As in `from_predictions`.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.ensemble import RandomForestClassifier
        >>> X, y = load_iris(return_X_y=True)
        >>> forest = RandomForestClassifier(9, random_state=0).fit(X[::2], y[::2])
        >>> Votes.from_estimator(forest, X[1::2], y[1::2])
        <Votes: 75 examples × 9 members, 3 classes>
        """
        extras = {"ids": ids, "groups": groups, "weights": weights, "clusters": clusters}
        extras.update(costs=costs, members=members, anonymous=anonymous)
        fields = estimator_fields(estimator, X, y, oob=oob, **extras)
        if probabilities:
            fields["soft_votes"].read()
        return cls._announce(fields)

    @classmethod
    def from_oob(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        probabilities: bool = False,
        members: Any = None,
        ids: Any = None,
        groups: Any = None,
        weights: Any = None,
        clusters: Any = None,
        costs: Any = None,
        anonymous: bool = False,
    ) -> "Votes":
        """Out-of-bag votes: each member votes on the training rows that it did not see.

        Parameters
        ----------
        estimator
            A fitted forest or bagging classifier.
        X, y
            Its training rows, in the same order. Rows that every member saw are left out, and if
            that falls unevenly on the classes, the rest are weighted to y's shares.
        probabilities, members, ids, groups, weights, clusters, costs, anonymous
            As in `from_estimator`.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.ensemble import RandomForestClassifier
        >>> X, y = load_iris(return_X_y=True)
        >>> Votes.from_oob(RandomForestClassifier(50, random_state=0).fit(X, y), X, y)
        <Votes: 150 examples × 50 members, 3 classes>
        """
        extras = {"ids": ids, "groups": groups, "weights": weights, "clusters": clusters}
        extras.update(costs=costs, members=members, anonymous=anonymous)
        return cls.from_estimator(estimator, X, y, oob=True, probabilities=probabilities, **extras)

    @classmethod
    def _announce(cls, fields: dict[str, Any]) -> "Votes":
        warn(fields["notes"])
        return cls(**fields)

    def __repr__(self) -> str:
        who = "anonymous votes" if self.members is None else "members"
        what = {"graded": "right or wrong", "open": "open-ended answers"}.get(self.kind)
        what = what or f"{len(self.labels)} classes"
        what += ", no truth" * (not self.has_truth)
        what += f", and {len(self.unlabelled):,} unlabelled" if self.unlabelled else ""
        return f"<Votes: {self.n_examples:,} examples × {self.n_members:,} {who}, {what}>"

    def repeated(self, times: NDArray[Any]) -> "Votes":
        """The examples that a histogram's rows of counts stand for, tallied from those rows."""
        rows = {name: value.repeat(times, 0) for name, value in self.by_example().items()}
        votes, counted = replace(self, **rows, from_histogram=True), count_votes(self, times)
        pattern = counted.pattern.astype(np.min_scalar_type(len(self))).repeat(times)
        vars(votes)["counted"] = Counted(counted.tally, pattern)
        return votes

    def select(self, members: Sequence[Any] | NDArray[Any]) -> "Votes":
        """The votes of some members, given by name or column position."""
        columns = self.positions(members)
        check_shape(len(self), len(columns))

        def chosen(table: Any, fill: Any) -> Any:
            if table is None or self.voters is None:
                return None if table is None else table[..., columns]
            place = np.full(self.n_members, -1)
            place[columns] = range(len(columns))
            cast = (place[self.voters] >= 0) & (self.answers != ABSENT)
            result = np.full((len(self), len(columns)), fill, table.dtype)
            result[np.nonzero(cast)[0], place[self.voters[cast]]] = table[cast]
            return result

        return replace(
            self,
            answers=chosen(self.answers, ABSENT),
            members=None if self.members is None else tuple(self.members[c] for c in columns),
            costs=chosen(self.costs, np.nan),
            also_right=chosen(self.also_right, False),
            scores=chosen(self.scores, np.nan),
            soft_votes=None if self.soft_votes is None else self.soft_votes[:, columns],
            voters=None,
            without_truth=self.unlabelled.select(columns).by_example() if self.unlabelled else None,
        )

    def positions(self, members: Sequence[Any] | NDArray[Any]) -> list[int]:
        """Column positions of members given by name or position."""
        if self.answers is None:
            raise InputError("These votes are counts, with no members to choose. Give the table.")
        known: dict[Any, int] = {name: j for j, name in enumerate(self.members or ())}
        known.update({j: j for j in range(self.n_members)})
        unknown = [m for m in members if isinstance(m, bool | np.bool_) or m not in known]
        if unknown or not len(members):
            raise InputError.of(
                "members",
                f"must be names or column positions from 0 to {self.n_members - 1}; "
                f"got {unknown[0] if unknown else 'none'!r}.",
            )
        return [known[member] for member in members]

    def tally(self) -> Tally:
        """What the likelihood needs, from one pass over the table."""
        return self.counted.tally

    @cached_property
    def counted(self) -> Counted:
        """The tally, with each example's place in it."""
        return count_votes(self if self.has_truth else against_peers(self))

    @cached_property
    def design(self) -> Design:
        """How the labelled examples stand for all, with a row for each."""
        plain = Design.of(self)
        if self.chances is None and self.unlabelled is None:
            return plain
        tally = self.tally()
        chosen = tally.chosen and tally.chosen._replace(row=np.arange(len(self)))
        return tally.calibrated(plain, self.counted.pattern, chosen)

    @spelled_out
    def accuracy(
        self, size: Any = None, *, metric: Any = "accuracy", **rule: Unpack[RuleKeywords]
    ) -> Any:
        """Exact accuracy of the vote as cast, or of a random `size` of each example's votes.

        Parameters
        ----------
        size : int or sequence of int, optional
            Votes drawn without replacement. An example with fewer votes uses all that it has. For
            a soft vote this is the mean of up to 200 subsets, which use all the members alike.
        metric : str or mapping
            See `Metric.parse`.
        rule, ties, abstain, threshold, positive : optional
            A `Rule`, or its vote and other fields.

        Returns
        -------
        float, or ndarray for a sequence of sizes

        Examples
        --------
        >>> Votes.from_correct([[1, 1, 1, 0, 0]]).accuracy([1, 3, 5]).round(3)
        array([0.6, 0.7, 1. ])
        """
        return observed_score(self, size, metric=metric, **rule)


def scored_against(votes: Votes | Tally, metric: Metric) -> Votes | Tally:
    """The votes with what this metric takes as their truth."""
    if metric.needs_truth:
        if not votes.has_truth:
            raise no_truth(f"their {metric} is not known")
        return votes
    if isinstance(votes, Votes):
        return against_peers(votes)
    if votes.peer_truth:
        return votes
    if votes.unlabelled is None:
        raise InputError(
            "A tally of labelled examples, as a streamed or loaded fit has, does not keep what "
            f"{metric} needs. Read the votes again with --no-truth (truth=False)."
        )
    return replace(votes.unlabelled, source=votes.source)


def observed_score(
    votes: Votes | Tally, size: Any = None, metric: Any = "accuracy", **options: Any
) -> Any:
    """The metric of the vote as cast, or of a random `size` of each example's votes."""
    metric = Metric.parse(metric)
    votes = scored_against(votes, metric)
    tally = votes if isinstance(votes, Tally) else votes.tally()
    sizes = None if size is None else check_sizes(size, "size")
    if sizes is not None:
        require_at_hand(tally, sizes)
    rule = make_rule(tally.kind, **options)
    metric, rule = agreed(metric, rule, options.get("rule"))
    if rule.soft and not isinstance(votes, Tally):
        scores = soft_score(votes, metric, rule, sizes)
    else:
        scores = hard_score(tally, metric, rule, sizes)
    return scores if np.ndim(size) else float(scores[0])
