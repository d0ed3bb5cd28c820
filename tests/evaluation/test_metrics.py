import numpy as np
import pytest
from sklearn import metrics as reference

from everlearn.evaluation import metrics


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(20))
def test_label_metrics_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth, predicted = rng.integers(0, 5, 12 + seed), rng.integers(1, 7, 12 + seed)
    counts, labels = metrics.confusion(truth, predicted, 8), range(8)
    np.testing.assert_array_equal(counts, reference.confusion_matrix(truth, predicted, labels=labels))
    assert metrics.accuracy(counts) == pytest.approx(reference.accuracy_score(truth, predicted))
    assert metrics.balanced_accuracy(counts) == pytest.approx(reference.balanced_accuracy_score(truth, predicted))
    assert metrics.macro_f1(counts) == pytest.approx(reference.f1_score(truth, predicted, average="macro"))
    each = {"labels": labels, "average": None, "zero_division": np.nan}
    np.testing.assert_allclose(metrics.f1_per_class(counts), reference.f1_score(truth, predicted, **each))
    np.testing.assert_allclose(metrics.recall_per_class(counts), reference.recall_score(truth, predicted, **each))


@pytest.mark.parametrize("classes", [2, 3, 6])
def test_auroc_matches_scikit_learn_with_ties(classes):
    rng = np.random.default_rng(classes)
    truth, probabilities = rng.integers(0, classes, 300), rng.multinomial(8, np.full(classes, 1 / classes), 300) / 8
    scores = probabilities[:, 1] if classes == 2 else probabilities
    expected = reference.roc_auc_score(truth, scores, multi_class="ovr")
    assert metrics.macro_auroc(truth, probabilities) == pytest.approx(expected)


def test_a_class_that_is_predicted_but_never_true_is_left_out_of_balanced_accuracy():
    assert metrics.balanced_accuracy(metrics.confusion([0, 0, 0, 1], [0, 2, 0, 1], 3)) == pytest.approx(5 / 6)


def test_worked_examples():
    matrix = [[0.9, 1, 1], [0.8, 0.95, 1], [0.85, 0.7, 0.99]]
    np.testing.assert_allclose(metrics.average_so_far(matrix), [0.9, 0.875, 0.846667], atol=1e-6)
    np.testing.assert_allclose(metrics.average_forgetting(matrix), [np.nan, 0.1, 0.15])
    truth, scores = np.array([0, 0, 1, 1]), np.array([0.1, 0.4, 0.4, 0.8])
    assert metrics.auroc(truth, scores) == 0.875
    np.testing.assert_allclose(metrics.f1_per_class(metrics.confusion(truth, scores > 0.5, 2)), [0.8, 2 / 3])


def test_one_class_has_no_auroc_and_is_left_out_of_the_mean():
    assert np.isnan(metrics.macro_auroc([1, 1], np.array([[0.1, 0.9], [0.2, 0.8]])))
    np.testing.assert_allclose(metrics.average_so_far([[np.nan, 0], [np.nan, 0.7]]), [np.nan, 0.7])
