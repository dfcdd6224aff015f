"""Can my forest answer sooner? Ask its trees only about the rows that are still undecided."""

from sklearn.datasets import make_hastie_10_2
from sklearn.ensemble import RandomForestClassifier

import bayes_pe as bpe

X, y = make_hastie_10_2(11_000, random_state=0)
X_train, y_train, X_new, y_new = X[:1000], y[:1000], X[1000:], y[1000:]

forest = RandomForestClassifier(151, random_state=0).fit(X_train, y_train)
fit = bpe.fit(bpe.Votes.from_oob(forest, X_train, y_train), seed=0)
rule = fit.stopping_rule(max_size=151, within=0.005)
print(rule)

early = rule.classifier(forest)
print(f"\nAll 151 trees score {forest.score(X_new, y_new):.1%} on new examples.")
print(f"{early.votes_used(X_new).mean():.1f} on average score {early.score(X_new, y_new):.1%}.")
