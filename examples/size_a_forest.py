"""How many trees are enough? Ask a small forest's out-of-bag votes, with no validation set."""

from sklearn.datasets import make_hastie_10_2
from sklearn.ensemble import RandomForestClassifier

import bayes_pe as bpe

X, y = make_hastie_10_2(8000, random_state=0)
X_train, y_train, X_new, y_new = X[:2000], y[:2000], X[2000:], y[2000:]

pilot = RandomForestClassifier(60, random_state=0).fit(X_train, y_train)
fit = bpe.fit(bpe.Votes.from_oob(pilot, X_train, y_train), seed=0)
advice = fit.recommend_size(within=0.01, prob=0.9)
print(fit, advice, sep="\n\n")

forest = RandomForestClassifier(advice.likely, random_state=1).fit(X_train, y_train)
scored = bpe.Votes.from_estimator(forest, X_new, y_new).accuracy()
print(f"\nA new forest of {advice.likely} trees scores {scored:.1%} on new examples.")
