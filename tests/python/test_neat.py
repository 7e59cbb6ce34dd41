import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fascicle as f

neat = pytest.importorskip("neat")

AGGREGATIONS = ["sum", "product", "min", "max", "mean", "median", "maxabs"]
HAS_INNOVATIONS = hasattr(neat, "innovation")  # from neat-python 1.0 on, as are elu, lelu and selu
DEVICES = ["cpu", *[device.name for device in f.devices() if device.gpu][:1]]


@pytest.fixture
def config(root):
    random.seed(1)
    kinds = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
    config = neat.Config(*kinds, str(root / "examples/neat_xor.cfg"))
    genomes = config.genome_config
    vars(genomes).update(
        input_keys=[-1, -2, -3],
        output_keys=[0, 1, 2],
        innovation_tracker=neat.innovation.InnovationTracker() if HAS_INNOVATIONS else None,
        activation_default="random",
        activation_options=list(genomes.activation_defs.functions),
        aggregation_default="random",
        aggregation_options=AGGREGATIONS,
        aggregation_mutate_rate=0.1,
        response_init_stdev=1.0,
        response_replace_rate=0.1,
        weight_replace_rate=0.2,
        node_add_prob=0.4,
        node_delete_prob=0.15,
        conn_add_prob=0.9,
        conn_delete_prob=0.2,
    )
    return config


def mutated(config, lineages, generations):
    for _ in range(lineages):
        genome = neat.DefaultGenome(0)
        genome.configure_new(config.genome_config)
        for key in range(generations):
            parent, genome = genome, neat.DefaultGenome(key)
            genome.nodes = {name: gene.copy() for name, gene in parent.nodes.items()}
            genome.connections = {name: gene.copy() for name, gene in parent.connections.items()}
            genome.mutate(config.genome_config)
            genome.mutate(config.genome_config)
            yield genome


def genome_of(nodes, weights):
    """`nodes` has each one's activation, aggregation, bias and response. A weight of None is a disabled link."""
    genome = neat.DefaultGenome(7)
    for key, values in nodes.items():
        gene = genome.nodes[key] = neat.genes.DefaultNodeGene(key)
        gene.activation, gene.aggregation, gene.bias, gene.response = values
    for key, weight in weights.items():
        innovation = [len(genome.connections)] if HAS_INNOVATIONS else []
        gene = genome.connections[key] = neat.genes.DefaultConnectionGene(key, *innovation)
        gene.weight, gene.enabled = weight or 1.0, weight is not None
    return genome


def by_neat_python(genome, config, inputs, noise=0.0):
    """With noise in each node, this shows how far rounding can move an output. What float32 cannot hold gives NaN."""

    def disturbed(activation):
        def respond(z):
            y = activation(z + random.uniform(-noise, noise) * (1 + abs(z)))
            if max(abs(y), abs(z)) > 1e30:
                raise OverflowError
            return y + random.uniform(-noise, noise) * (1 + abs(y))

        return respond

    kind = neat.nn.FeedForwardNetwork if config.genome_config.feed_forward else neat.nn.RecurrentNetwork
    network, outputs = kind.create(genome, config), np.full((len(inputs), 3), np.nan)
    if noise:
        network.node_evals = [(key, disturbed(activation), *rest) for key, activation, *rest in network.node_evals]
    try:
        for row, x in zip(outputs, inputs.tolist(), strict=True):
            row[:] = network.activate(x)
    except OverflowError:
        pass
    return outputs


@pytest.mark.parametrize("feed_forward", [True, False], ids=["feed_forward", "recurrent"])
def test_a_thousand_mutated_genomes_match_neat_python(config, feed_forward):
    config.genome_config.feed_forward = feed_forward
    genomes = list(mutated(config, lineages=40, generations=25))
    inputs = np.random.default_rng(1).uniform(-1, 1, (6, 3)).astype(np.float32)
    expected = np.array([by_neat_python(genome, config, inputs) for genome in genomes])
    shaken = np.array([[by_neat_python(genome, config, inputs, 1e-6) for genome in genomes] for _ in range(3)])

    # Chains of inv, exp and cube magnify any rounding. Only those few outputs get more room, and only what they need.
    scale = 1 + abs(expected)
    tolerance = 1e-5 * scale + 10 * abs(shaken - expected).max(axis=0)
    assert (tolerance < 1e-3 * scale).mean() > 0.9
    for device in DEVICES:
        errors = abs(f.neat.batch(genomes, config, device=device).run(inputs) - expected)
        wrong = ~(errors <= tolerance) & (tolerance < 0.1 * scale)
        assert not wrong.any(), f"on {device}, at [genome, sample, output] {np.argwhere(wrong)[:10].tolist()}"
        assert (errors < 1e-4 * scale).mean() > 0.97


@pytest.mark.parametrize("device", DEVICES)
def test_every_activation_over_its_whole_range(config, device):
    names = list(config.genome_config.activation_defs.functions)
    assert len(names) == (18 if HAS_INNOVATIONS else 15)
    sizes = np.array([0, 1e-8, 1e-3, 0.3, 0.99, 1, 2.5, 3.5, 11.9, 13, 59, 70, 1e4], np.float32)
    inputs = np.concatenate([sizes, -sizes])[:, None].repeat(3, axis=1)
    for name in names:
        genome = genome_of(dict.fromkeys(range(3), (name, "sum", 0.0, 1.0)), {(-1, 0): 1.0})
        outputs = f.neat.batch([genome], config, device=device).run(inputs)[0]
        assert_allclose(outputs, by_neat_python(genome, config, inputs), atol=1e-5, rtol=1e-5, err_msg=name)


@pytest.mark.parametrize("feed_forward", [True, False])
@pytest.mark.parametrize("response", [1.5, 0.0, -0.5])
@pytest.mark.parametrize("aggregation", AGGREGATIONS)
def test_orphans_dead_ends_disabled_links_and_cycles(config, aggregation, response, feed_forward):
    config.genome_config.feed_forward = feed_forward
    config.genome_config.add_aggregation("unknown", lambda terms: 0.0)
    nodes = {key: ("identity", aggregation, 0.1 * (key + 1), response) for key in range(7)}
    nodes[4] = ("identity", "unknown", 0.0, 1.0)  # no output needs it
    links = {(-1, 0): 0.5, (-2, 0): -2.0, (3, 0): 0.7, (1, 0): 0.3, (-3, 0): None, (-1, 1): None, (-1, 4): 1.0}
    cycle = {(-1, 5): 1.0, (5, 6): 0.5, (6, 5): -0.5, (6, 2): 2.0, (-2, 2): 1.0}
    # No input reaches 3, 5, 6 or 1, or with `disabled` only through a disabled link. Versions differ in these.
    unreached = {(3, 5): 0.6, (1, 6): 0.9, (6, 3): 0.4, (3, 3): 0.2, (5, 0): 0.7, (1, 2): 0.3}
    unreached |= {(-1, 0): 0.5, (-2, 2): 1.0}
    disabled = {(-3, 3): None}
    genomes = [genome_of(nodes, each) for each in (links | cycle, unreached, unreached | disabled, {})]
    inputs = np.random.default_rng(1).uniform(-1, 1, (6, 3))
    expected = [by_neat_python(genome, config, inputs) for genome in genomes]
    assert_allclose(f.neat.batch(genomes, config, device="cpu").run(inputs), expected, atol=1e-5)
    assert_allclose(f.Batch(f.neat.network(genomes[0], config), device="cpu").run(inputs)[0], expected[0], atol=1e-5)


@pytest.mark.parametrize("aggregation", ["median", "maxabs"])
def test_median_and_maxabs_of_any_number_of_terms(config, aggregation):
    config.genome_config.input_keys = list(range(-1, -14, -1))
    nodes = dict.fromkeys(range(3), ("identity", aggregation, 0.25, -2.0))
    genomes = [genome_of(nodes, {(-1 - i, 0): 1.0 for i in range(terms)}) for terms in range(1, 14)]
    inputs = np.random.default_rng(1).integers(-6, 7, (50, 13)).astype(np.float32)  # with ties
    expected = [by_neat_python(genome, config, inputs) for genome in genomes]
    assert_allclose(f.neat.batch(genomes, config, device="cpu").run(inputs), expected, atol=1e-6)


@pytest.mark.parametrize("feed_forward", [True, False])
def test_networks_that_neat_python_made_or_exported(config, feed_forward, tmp_path):
    config.genome_config.feed_forward = feed_forward
    config.genome_config.activation_options = ["tanh", "sigmoid", "clamped"]
    genomes = list(mutated(config, lineages=3, generations=12))
    kind = neat.nn.FeedForwardNetwork if feed_forward else neat.nn.RecurrentNetwork
    networks = [kind.create(genome, config) for genome in genomes]
    inputs = np.random.default_rng(1).uniform(-1, 1, (4, 3))
    expected = [by_neat_python(genome, config, inputs) for genome in genomes]
    assert_allclose(f.neat.batch(networks, device="cpu").run(inputs), expected, atol=1e-3)
    with pytest.raises(TypeError, match="needs its neat.Config"):
        f.neat.network(genomes[0])
    export = pytest.importorskip("neat.export")
    for network, outputs in zip(networks, expected, strict=True):
        export.export_network_json(network, str(tmp_path / "net.json"))
        assert_allclose(f.load(tmp_path / "net.json", device="cpu").run(inputs)[0], outputs, atol=1e-3)


def test_genomes_come_bare_in_pairs_or_in_a_dict(config):
    genomes = list(mutated(config, lineages=2, generations=2))
    expected = [f.neat.network(genome, config) for genome in genomes]
    for given in genomes, iter(genomes), list(enumerate(genomes)), dict(enumerate(genomes)):
        batch = f.neat.batch(given, config, device="cpu")
        assert [batch.network_of(i) for i in range(len(batch))] == expected


def test_what_cannot_be_run_is_named(config):
    def convert(activation, aggregation):
        f.neat.batch([genome_of(dict.fromkeys(range(3), (activation, aggregation, 0, 1)), {(-1, 0): 1})], config)

    config.genome_config.add_activation("mine", lambda z: z)
    config.genome_config.add_activation("relu", lambda z: min(z, 6))
    config.genome_config.add_aggregation("spread", lambda terms: max(terms) - min(terms))
    with pytest.raises(f.Error, match='genome 7: node 0 has the aggregation "spread".* max, maxabs, mean, median'):
        convert("tanh", "spread")
    for activation in "mine", "relu":
        with pytest.raises(f.Error, match=f'node 0 has the activation "{activation}"'):
            convert(activation, "sum")
    with pytest.raises(f.Error, match="node 0 is needed for an output"):
        f.neat.batch([genome_of({}, {(-1, 0): 1})], config)
    with pytest.raises(TypeError, match="each genome must be one of neat-python's, not 5"):
        f.neat.batch([5], config)
    with pytest.raises(f.Error):
        f.neat.batch([], config)
