import numpy as np
import pytest
from scipy.special import logsumexp
from support import all_paths, normalised, random_decoder, transition_score

from harness import Decoder, log_posterior, log_sum


@pytest.mark.parametrize("forward", [False, True])
def test_a_batch_agrees_with_brute_force_over_paths(forward):
    rng = np.random.default_rng(0)
    decoder = random_decoder(rng, words=5, forward=forward)
    scores = rng.normal(-30, 5, (decoder.bounds[-1], 20))
    scores[rng.random(scores.shape) < 0.08] = -np.inf
    expected = np.empty((5, 5))
    for token, word in np.ndindex(5, 5):
        own = scores[decoder.bounds[token] : decoder.bounds[token + 1], 4 * word : 4 * word + 4]
        totals = [
            own[np.arange(len(own)), path].sum() + transition_score(path, decoder.stay[word], decoder.leave[word])
            for path in all_paths(len(own), 4)
        ]
        expected[token, word] = logsumexp(totals) if forward else max(totals)
    assert np.isinf(expected).any()
    np.testing.assert_allclose(decoder.decode(scores), expected, rtol=1e-6)


def test_the_decoder_refuses_what_would_give_a_wrong_answer():
    decoder = Decoder.for_items(2, 3)
    with pytest.raises(ValueError, match="NaN"):
        decoder.decode([[0, np.nan, 0], [0, 0, 0]])
    with pytest.raises(ValueError, match="shape"):
        decoder.decode(np.zeros((3, 3)))
    with pytest.raises(ValueError, match="one frame for each state"):
        Decoder([2], np.zeros((1, 3)), np.zeros((1, 3)))


@pytest.mark.parametrize("width", [1, 15, 16, 17, 100])
def test_log_arithmetic_agrees_with_scipy(width):
    scores = np.random.default_rng(width).normal(0, 30, (3, 11, width)).astype(np.float32)
    np.testing.assert_allclose(log_posterior(scores), normalised(scores.astype(float)), atol=2e-5)
    np.testing.assert_allclose(log_sum(scores), logsumexp(scores.astype(float), axis=0), atol=2e-5)
