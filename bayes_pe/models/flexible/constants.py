"""The flexible model's constants, which are saved with a fit. docs/benchmarks.md tests them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """Priors are normal, and a pair is a mean and a standard deviation."""

    #: Hit rates on the grid, and knots at which the other traits are worked out.
    nodes: int = 64
    knots: int = 7
    logit_p: tuple[float, float] = (0.5, 1.5)
    log_psi: tuple[float, float] = (-3.0, 2.2)
    #: Counts show a negative ψ once its estimate is this many standard errors below 0.
    negative_at: float = 3.0
    #: Cosines in the hit rates' tilt, and its length scale as a share of its span.
    waves: int = 14
    smoothness: float = 0.12
    #: The prior chances of the binomial, the urn and two kinds of example; the tilt has the rest.
    simple_shares: tuple[float, float, float] = (0.11, 0.4, 0.12)
    #: The simple cases are left out if examples with no vote cast are over so many standard errors.
    most_unanswered: float = 1.0
    #: Which of two kinds is the further from their mean.
    skew: tuple[float, float] = (0.0, 1.0)
    #: Student's prior for fresh members' accuracy on one of two classes less that on the other. Its
    #: centre is the slope times the difference between the classes' shares.
    lean_slope: float = 0.6
    lean_scale: float = 0.11
    lean_freedom: float = 6.0
    #: With more classes, the standard deviations of the slope of logit p on a class's log size,
    #: and of what that leaves.
    size_slope: float = 0.7
    size_residual: float = 0.5
    #: Where the scales of the hit rates' tilt, of the ordinal traits' (``ladder``) and of the
    #: groups' differences settle when the votes say nothing; that guess's weight, in coordinates;
    #: and the most that a scale can be.
    tilt_scale: float = 1.5
    ladder_scale: float = 1.0
    group_scale: float = 0.7
    scale_weight: float = 2.0
    max_scale: float = 2.0
    #: The same guess and weight for a trait's bell. Votes can show that examples differ, but
    #: never that they are alike, so its scale is `bell_margin` times what they show.
    bell_scale: float = 2.5
    bell_weight: float = 0.3
    bell_margin: float = 2.0
    #: How fast a bell's centre may move with the hit rate, beside the bell's own scale.
    slope: float = 4.0
    #: The mean slope along each trait's levels: most often one rival leads a long tail.
    lead_mean: float = 2.0
    packing_mean: float = -3.0
    #: The largest effective size that a group's counts are given, and that the wrong answers are.
    max_worth: int = 3000
    max_wrong_worth: int = 500


#: A peer's vote is for each answer as often as any other vote is. That rules out the binomial, and
#: puts two kinds of example, which independent voters then give, about as far from their mean.
OF_PEERS = Constants(simple_shares=(0.0, 0.3, 0.3), skew=(-0.3, 0.5))
#: The components are weighed by the counts alone. Those flatter the simple cases where there are
#: rivals, whose late gain comes from low hit rates that a few votes cannot tell apart.
WITH_RIVALS = Constants(simple_shares=(0.03, 0.1, 0.03))
