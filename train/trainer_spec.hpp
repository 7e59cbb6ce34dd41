#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "engine/ir/program.hpp"
#include "fascicle/train.hpp"

namespace fascicle::training {

class ProgramBuilder;

/// A setting, its default, and the values that it may take.
struct Hyperparameter {
  std::string name;
  double default_value;
  double least = 0;
  double most = std::numeric_limits<float>::max();
};

/// A trainer: its settings, and a function that returns the program of one epoch.
struct TrainerSpec {
  /// The others are the unsupervised trainers, which have rules of their own.
  [[nodiscard]] bool minimises_loss() const { return differentiates || swarms; }

  std::string name;
  std::vector<Hyperparameter> hyperparameters;
  engine::Program (*epoch)(ProgramBuilder& builder);
  std::size_t batch = all_samples;
  bool shuffles = false;
  bool takes_batches = true;  ///< it can use mini-batches; otherwise every update needs all the samples
  bool swarms = false;        ///< each instance has a swarm of `particles` weight vectors
  std::size_t min_particles = 1;
  bool differentiates = true;
  std::size_t max_epochs = SIZE_MAX;  ///< after which it has nothing more to learn
};

const std::vector<TrainerSpec>& trainer_specs();

// The gradient-free trainers. Each epoch has exactly one PassOp, which a Search replaces with the caller's fitnesses.
engine::Program particle_swarm(ProgramBuilder& builder);
engine::Program evolution_strategy(ProgramBuilder& builder);
/// A generation's estimate of the gradient is noisier with more free parameters, so this falls with their number.
double default_deviation(double free_parameters);

// The unsupervised trainers.
engine::Program contrastive_divergence(ProgramBuilder& builder);
engine::Program hebbian(ProgramBuilder& builder);
engine::Program self_organising_map(ProgramBuilder& builder);

}  // namespace fascicle::training
