import numpy as np
import pytest
from numpy.testing import assert_allclose

import qbm_qiskit as qq
from qbm_qiskit.classical import BayesianNetwork, MarkovNetwork

import slow


def random_network(seed):
    """Return a network with zeros in its tables, and its joint distribution."""
    rng, network, sizes = np.random.default_rng(seed), BayesianNetwork(), [2, 3, 2, 4, 3]
    joint = np.ones(())
    for child, size in enumerate(sizes):
        parents = rng.permutation(child)[:2].tolist()
        table = rng.dirichlet(np.ones(size), [sizes[p] for p in parents])
        table[table < 0.1] = 0
        table /= table.sum(axis=-1, keepdims=True)
        network.add(child, size, table, parents)
        joint = np.einsum(joint, range(child), table, [*parents, child], range(child + 1))
    return network, joint


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("directed", [True, False])
def test_queries_and_samples_against_enumeration(seed, directed):
    network, joint = random_network(seed)
    network, state = (
        network if directed else network.to_markov(),
        int(joint.sum(axis=(0, 1, 2, 4)).argmax()),
    )
    expected = np.einsum("abce->ea", joint[:, :, :, state]) / joint[:, :, :, state].sum()
    assert_allclose(network.query(), joint, atol=1e-14)
    assert_allclose(network.query([4, 0], given={3: state}), expected, atol=1e-14)
    assert network.probability({0: 1, 3: state}, {3: state}) == pytest.approx(expected[:, 1].sum())
    drawn = network.sample(30_000, {3: state}, seed=0)
    assert_allclose(
        np.bincount(2 * drawn[4] + drawn[0], minlength=6) / 30_000, expected.ravel(), atol=0.012
    )


def test_impossible_evidence_and_bad_tables():
    network = (
        BayesianNetwork().add("a", ["no", "yes"], [1, 0]).add("b", 2, [[0.5, 0.5], [0, 1]], "a")
    )
    for ask in (lambda: network.query("b", {"a": "yes"}), lambda: network.sample(1, {"a": "yes"})):
        with pytest.raises(ValueError, match="impossible"):
            ask()
    with pytest.raises(ValueError, match="one of 'no', 'yes'"):
        network.query("b", {"a": "maybe"})
    with pytest.raises(ValueError, match="sum to 1"):
        network.add("c", 2, [0.5, 0.7])
    with pytest.raises(ValueError, match="has a zero"):
        network.to_qbm()
    assert list(network.states) == ["a", "b"]


def test_much_evidence_does_not_underflow():
    network = BayesianNetwork().add("cause", 2, [0.5, 0.5])
    for sign in range(401):
        network.add(sign, 2, [[0.999, 0.001], [0.001, 0.999]], ["cause"])
    assert_allclose(
        network.query("cause", {sign: int(sign < 201) for sign in range(401)}), [0.001, 0.999]
    )


def test_to_and_from_a_qbm_with_constants():
    tables = np.random.default_rng(0).uniform(0.1, 3, (3, 2, 2))
    network = MarkovNetwork(
        dict.fromkeys("abc", 2),
        [(["c", "a"], tables[0]), (["a", "b"], tables[1]), (["b"], tables[2, 0])],
    )
    weights, model = np.einsum("ca,ab,b->abc", tables[0], tables[1], tables[2, 0]), network.to_qbm()
    truth = slow.thermal(model)
    assert_allclose(truth.rho.diagonal() * np.exp(truth.log_partition), weights.T.ravel())
    back = MarkovNetwork.from_qbm(model)
    assert_allclose(back.query() * np.exp(back.log_partition()), weights)


def test_a_wide_network_is_refused():
    with pytest.raises(qq.TooLargeError, match="entries"):
        MarkovNetwork.from_qbm(qq.models.sherrington_kirkpatrick(40, 0, seed=0)).query(0)


@pytest.mark.long
@pytest.mark.filterwarnings("ignore")
def test_against_pgmpy():
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork

    theirs = DiscreteBayesianNetwork.get_random(n_nodes=7, edge_prob=0.5, n_states=3, seed=1)
    first, second, *_, last = theirs.nodes
    evidence = {last: theirs.get_cpds(last).state_names[last][1]}
    expected = VariableElimination(theirs).query([first, second], evidence, show_progress=False)
    for ours in (
        BayesianNetwork.from_pgmpy(theirs),
        MarkovNetwork.from_pgmpy(theirs.to_markov_model()),
    ):
        assert_allclose(ours.query(expected.variables, evidence), expected.values, atol=1e-12)


def test_pgmpys_own_variables_and_order():
    from pgmpy.factors.discrete import DiscreteFactor
    from pgmpy.models import DiscreteMarkovNetwork

    theirs = DiscreteMarkovNetwork([(2, 0), (0, 1)])
    names = {node: ["off", "on"] for node in (0, 1, 2, "absent")}
    theirs.add_factors(
        DiscreteFactor([1, 0], [2, 2], [1, 2, 3, 4], state_names=names),
        DiscreteFactor([2, 0], [2, 2], [5, 1, 1, 2], state_names=names),
    )
    ours = MarkovNetwork.from_pgmpy(theirs)
    assert list(ours.states) == [2, 0, 1]
    assert ours.log_partition() == pytest.approx(np.log(theirs.get_partition_function()))
    assert_allclose(qq.learn.probabilities(ours.to_qbm()), ours.query([0, 1, 2]))
