"""Let a forest answer only where it is sure enough, and check the promise on a test set."""

from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

import bayes_pe as bpe

X, y = make_classification(12_000, n_informative=8, n_classes=3, random_state=0)
forest = RandomForestClassifier(25, random_state=0).fit(X[:1000], y[:1000])

result = bpe.escalate(bpe.Votes.from_estimator(forest, X[1000:2000], y[1000:2000]), risk=0.05)
print(result)

classifier, X_test, y_test = result.policy.classifier(forest), X[2000:], y[2000:]
answered = classifier.decided(X_test)
error = 1 - classifier.score(X_test[answered], y_test[answered])
print(f"\nOn the test set it answers {answered.mean():.1%}, and errs on {error:.1%} of those.")
