"""Runs and trains thousands of neural networks at once."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from fascicle import _core, _nvidia, functions, neat
from fascicle._batch import Batch, Device, Path, devices
from fascicle._call import Patches, PatchView, patches_of
from fascicle._campaign import CampaignResult, CurvePoint, campaign
from fascicle._core import Error
from fascicle._core import version as __version__
from fascicle._data import Data, DataInfo, DataReader, fit_scaling, read_data, rebalanced, split
from fascicle._environment import Environment, Rollout, environments
from fascicle._evolve import Evolution, EvolveOptions, EvolveResult, evolve
from fascicle._files import Model, load, mean_network, read_faults, read_model, read_train_options, write_model
from fascicle._fit import FitResult, fit, interval_radii
from fascicle._fuzzy import FuzzyRule, FuzzySet, FuzzySystem, FuzzyVariable, fuzzy, read_fis
from fascicle._metrics import Metrics, metrics
from fascicle._mixed_batch import MixedBatch
from fascicle._network import (
    Activation,
    Columns,
    Encoding,
    Fault,
    LinkGroup,
    Links,
    Network,
    Neurons,
    ParameterView,
    PlanSummary,
    Scale,
    Widths,
    Window,
    activations,
    plan,
)
from fascicle._search import Search, searches
from fascicle._topologies import (
    MapLayer,
    autoencoder,
    cnn,
    conv_autoencoder,
    ctrnn,
    elman,
    gru,
    hopfield,
    kohonen,
    lstm,
    mlp,
    rbf,
    rbm,
    shortcut,
)
from fascicle._train import (
    Pretrained,
    Trainer,
    TrainerInfo,
    TrainerState,
    TrainOptions,
    TrainResult,
    pretrain,
    train,
    trainers,
)

__all__ = [
    "Activation", "Batch", "CampaignResult", "Columns", "CurvePoint", "Data", "DataInfo", "DataReader", "Device",
    "Encoding", "Environment", "Error", "Evolution", "EvolveOptions", "EvolveResult", "Fault", "FitResult", "FuzzyRule",
    "FuzzySet", "FuzzySystem", "FuzzyVariable", "LinkGroup", "Links", "MapLayer", "Metrics", "MixedBatch", "Model",
    "Network", "Neurons", "ParameterView", "PatchView", "Patches", "Path", "PlanSummary", "Pretrained", "Rollout",
    "Scale", "Search", "TrainOptions", "TrainResult", "Trainer", "TrainerInfo", "TrainerState", "Widths", "Window",
    "__version__", "activations", "autoencoder", "campaign", "cnn", "conv_autoencoder", "ctrnn", "devices", "elman",
    "environments", "evolve", "fit", "fit_scaling", "functions", "fuzzy", "gru", "hopfield", "interval_radii",
    "kohonen", "load", "lstm", "mean_network", "metrics", "mlp", "neat", "patches_of", "plan", "pretrain", "rbf", "rbm",
    "read_data", "read_faults", "read_fis", "read_model", "read_train_options", "rebalanced", "searches", "shortcut",
    "split", "train", "trainers", "write_model",
]  # fmt: skip

_core.set_library_folders(_nvidia.library_folders())

# Pickles name a class by its module, and only this one is promised.
for _public in map(globals().get, __all__):
    if isinstance(_public, type):
        _public.__module__ = __name__

if not TYPE_CHECKING:  # or any misspelt name would pass for a module

    def __getattr__(name: str) -> ModuleType:
        if name in ("sklearn", "torch"):  # these take seconds to import, and may be missing
            return importlib.import_module(f"fascicle.{name}")
        raise AttributeError(f"module 'fascicle' has no attribute {name!r}")
