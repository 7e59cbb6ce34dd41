#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "engine/ir/program.hpp"
#include "fascicle/train.hpp"

namespace fascicle::training {

class Workshop;

/// A setting, its default, and the values that it may take.
struct Knob {
  std::string name;
  double usual;
  double least = 0;
  double most = std::numeric_limits<float>::max();
};

/// A trainer: its settings, and a function that returns the program of one epoch.
struct Recipe {
  std::string name;
  std::vector<Knob> knobs;
  engine::Program (*epoch)(Workshop& shop);
  std::size_t batch = all_samples;
  bool shuffles = false;
  bool takes_batches = true;  ///< or else every update needs all the samples
  bool swarms = false;        ///< each instance is `particles` vectors
  std::size_t least_particles = 1;
  bool differentiates = true;
  std::size_t most_epochs = SIZE_MAX;  ///< after which it has nothing more to learn
};

const std::vector<Recipe>& recipes();

// Those that need no gradient. Each has one sweep, in whose place a Search takes the caller's fitness.
engine::Program particle_swarm(Workshop& shop);
engine::Program evolution_strategy(Workshop& shop);

// Those that need no targets.
engine::Program contrastive_divergence(Workshop& shop);
engine::Program hebbian(Workshop& shop);
engine::Program self_organising_map(Workshop& shop);

}  // namespace fascicle::training
