import itertools

import pytest
from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser

from docvqa.config.compose import CONFIGS, compose_config, register_resolvers
from docvqa.config.schema import Job

JOBS = {
    "solver-matrix": 9,
    "model-sizes": 9,
    "crop-policies": 4,
    "diagnostics": 4,
    "boed-full": 5,
    "needles-small": 5,
    "navigator-ablations": 12,
}


@pytest.mark.parametrize("name", sorted(path.stem for path in (CONFIGS / "experiment").glob("*.yaml")))
def test_every_job_of_every_experiment_is_a_valid_run_of_its_own(name):
    register_resolvers()
    with initialize_config_dir(str(CONFIGS), version_base="1.3"):
        params = (
            compose("config", [f"experiment={name}"], return_hydra_config=True).hydra.sweeper.params or {}
        )
    sweeps = OverridesParser.create().parse_overrides([f"{key}={values}" for key, values in params.items()])
    axes = [[f"{one.get_key_element()}={value}" for value in one.sweep_string_iterator()] for one in sweeps]
    setups = [
        Job.of(*compose_config([f"experiment={name}", *point])).config.setup
        for point in itertools.product(*axes)
    ]
    assert len({repr(setup) for setup in setups}) == JOBS.get(name, 1)
