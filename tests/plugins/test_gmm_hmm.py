import numpy as np
import pytest
from harness_plugins.recogniser.gmm_hmm.mixtures import Mixtures, WordModel
from harness_plugins.recogniser.gmm_hmm.training import WordTrainer
from hmmlearn.hmm import GMMHMM
from scipy.stats import norm

from harness import Decoder


def random_model(rng, states=5, gaussians=3, dimensions=7, offset=0.0):
    shape = gaussians, states, dimensions
    mixtures = Mixtures(
        rng.dirichlet(np.ones(gaussians), states).T, offset + rng.normal(size=shape), rng.uniform(0.3, 2, shape)
    )
    return WordModel(rng.uniform(0.3, 0.9, states), [mixtures])


def decoder_of(model, lengths, forward=False):
    return Decoder(lengths, np.log(model.stay)[None], np.log1p(-model.stay)[None], forward)


def as_hmmlearn(model):
    """With an absorbing end state, which only a far-away last frame can reach: that forces our ending."""
    (mixtures,), stay = model.streams, model.stay
    peer = GMMHMM(len(stay) + 1, len(mixtures.weights), covariance_type="diag")
    peer.startprob_ = np.eye(len(stay) + 1)[0]
    peer.transmat_ = np.diag([*stay, 1]) + np.diag(1 - stay, 1)
    end = mixtures.means[:, :1] * 0 + mixtures.means.mean() + 1000
    peer.weights_ = np.vstack([mixtures.weights.T, mixtures.weights.T[:1]])
    peer.means_ = np.hstack([mixtures.means, end]).transpose(1, 0, 2)
    peer.covars_ = np.hstack([mixtures.variances, np.ones_like(end)]).transpose(1, 0, 2)
    return peer, end[0], norm.logpdf(np.zeros(end.shape[-1])).sum()


@pytest.mark.parametrize(
    ("states", "frames", "offset"), [(1, 1, 0), (5, 20, 0), (17, 40, 0), (10, 700, 0), (5, 20, 3000)]
)
def test_emissions_viterbi_and_forward_agree_with_hmmlearn(states, frames, offset):
    rng = np.random.default_rng(states)
    model = random_model(rng, states, offset=offset)
    token = (offset + rng.normal(size=(frames, 7))).astype(np.float32)
    peer, end, end_score = as_hmmlearn(model)
    scores, extended = model.streams[0].log_likelihoods(token), np.vstack([token, end])
    np.testing.assert_allclose(scores, peer._compute_log_likelihood(extended)[:-1, :-1], atol=2e-4)
    best, path = peer.decode(extended)
    assert decoder_of(model, [frames]).decode(scores)[0, 0] == pytest.approx(best - end_score, rel=2e-6)
    assert decoder_of(model, [frames]).best_path(scores, [0]).tolist() == path[:-1].tolist()
    assert decoder_of(model, [frames], True).decode(scores)[0, 0] == pytest.approx(
        peer.score(extended) - end_score, rel=2e-6
    )


def staircase(rng, tokens=40):
    durations = rng.integers(2, 9, (tokens, 3))
    states = np.concatenate([np.repeat([0, 1, 2], row) for row in durations])
    return (states[:, None] * [4, -4] + rng.normal(size=(len(states), 2))).astype(np.float32), durations.sum(axis=1)


@pytest.mark.parametrize("baum_welch", [False, True])
def test_training_recovers_the_states(baum_welch):
    frames, lengths = staircase(np.random.default_rng(0), 200)
    model = WordTrainer([frames, frames[:, :1] * 2], lengths, 3, 0.01).train(2, baum_welch)
    means = [(m.weights[..., None] * m.means).sum(axis=0) for m in model.streams]
    np.testing.assert_allclose(means[0], [[0, 0], [4, -4], [8, -8]], atol=0.15)
    np.testing.assert_allclose(means[1], [[0], [8], [16]], atol=0.3)
    np.testing.assert_allclose(model.stay, 0.8, atol=0.03)


@pytest.mark.filterwarnings(
    "ignore:Number of distinct clusters", "ignore:Setting the shape:DeprecationWarning:hmmlearn"
)
def test_a_baum_welch_pass_agrees_with_hmmlearn():
    rng = np.random.default_rng(1)
    frames, lengths = staircase(rng)
    model = WordTrainer([frames], lengths, 3, 0.3).train(2, False)
    ours, likelihood = WordTrainer([frames], lengths, 3, 1e-9).baum_welch_pass(model)
    peer, end, end_score = as_hmmlearn(model)
    extended = np.vstack([part for token in np.split(frames, np.cumsum(lengths)[:-1]) for part in (token, end)])
    assert likelihood == pytest.approx(peer.score(extended, lengths + 1) - len(lengths) * end_score, rel=1e-5)
    peer.set_params(n_iter=1, init_params="", params="tmw").fit(extended, lengths + 1)
    np.testing.assert_allclose(ours.streams[0].means, peer.means_[:-1].transpose(1, 0, 2), atol=1e-3)
    np.testing.assert_allclose(ours.streams[0].weights, peer.weights_[:-1].T, atol=1e-4)
    np.testing.assert_allclose(ours.stay, np.diag(peer.transmat_)[:-1], atol=1e-4)


@pytest.mark.parametrize(("tokens", "floor"), [(3, 0.4), (40, 0.4), (40, 0.01)])
def test_the_baum_welch_likelihood_never_falls(tokens, floor):
    frames, lengths = staircase(np.random.default_rng(tokens), tokens)
    trainer = WordTrainer([frames], lengths, 5, floor)
    model, history = trainer.train(6, False), []
    for _ in range(25):
        model, likelihood = trainer.baum_welch_pass(model)
        history.append(likelihood)
    assert np.diff(history).min() > -1e-6 * abs(history[0])
    assert history[-1] > history[0]


@pytest.mark.parametrize("baum_welch", [False, True])
def test_one_token_with_a_constant_dimension_gives_a_usable_model(baum_welch):
    frames = np.column_stack([np.arange(4), np.full(4, 7), np.zeros(4)]).astype(np.float32)
    (mixtures,) = WordTrainer([frames], np.array([4]), 4, 0.4).train(6, baum_welch).streams
    assert mixtures.log_likelihoods(frames).argmax(axis=1).tolist() == [0, 1, 2, 3]
    assert np.isfinite(mixtures.log_likelihoods(frames + 1)).all()
    assert mixtures.variances[..., 0].min() >= 0.4 * frames[:, 0].var() * 0.999
    assert mixtures.weights.min() > 1e-3  # no Gaussian was left empty
