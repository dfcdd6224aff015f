"""Which examples to label, so that few labels settle a question.

`examples` lines up the ensembles' votes. `question` says what each example would add to the answer
under each truth, and `truths` how likely each truth is. `strata` sorts the examples by that and
shares out the labels, `plan` draws them, and `labelled` gives the votes their labels and design.
The guesses set only how many labels each stratum gets: intervals come from the labels alone.
"""

from bayes_pe.decisions.label.labelled import labelled
from bayes_pe.decisions.label.plan import Labelling, choose

__all__ = ["Labelling", "choose", "labelled"]
