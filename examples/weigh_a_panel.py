"""Weight five unlike classifiers on validation examples, and check the forecast on a test set."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import bayes_pe as bpe

X, y = load_digits(return_X_y=True)
X_train, X_rest, y_train, y_rest = train_test_split(X, y, train_size=400, random_state=0)
X_val, X_test, y_val, y_test = train_test_split(X_rest, y_rest, train_size=600, random_state=0)
panel = {
    "neighbours": KNeighborsClassifier(3),
    "gaussian": GaussianNB(),
    "bernoulli": BernoulliNB(),
    "deep tree": DecisionTreeClassifier(random_state=0),
    "shallow tree": DecisionTreeClassifier(max_depth=4, random_state=0),
}
for member in panel.values():
    member.fit(X_train, y_train)

result = bpe.weigh(bpe.Votes.from_estimator(panel, X_val, y_val))
print(result)

accuracy = result.classifier(panel).score(X_test, y_test)
print(f"\nOn {len(y_test)} test examples the deployed vote scores {accuracy:.1%}.")
