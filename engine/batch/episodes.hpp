// What the rollouts of a Batch, a MixedBatch and an Evolution share.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "engine/lower/episode_pass.hpp"
#include "engine/runtime/samples.hpp"

namespace fascicle::engine {

struct DeviceBatch;

/// The episodes that each instance goes through in one launch.
struct Episodes {
  /// Throws if the options do not fit the world.
  Episodes(std::shared_ptr<const World> given, const RolloutOptions& options);

  /// The sizes of its pass, but for those of the weights.
  [[nodiscard]] PassArgs pass_args() const;
  /// The floats of one instance's record.
  [[nodiscard]] std::size_t record_floats() const;
  auto operator<=>(const Episodes&) const = default;

  std::shared_ptr<const World> world;
  int count;
  int steps;
  EpisodeRecord record;
};

/// Places a batch's pass. A record of the fitness goes to the row LOSS of `scalars`.
PassOp episodes_op(const DeviceBatch& batch, const Episodes& episodes, Address scalars = nullptr);

/// Draws the starts of episodes on the device.
class EpisodeStarts {
 public:
  EpisodeStarts(Backend& backend, const Episodes& episodes);

  /// For EpisodeRecord::normalised_fitness: the centres, and then the factors.
  void set_normalisation(std::span<const float> values) { backend_.upload(values, appended_.get(), 0); }
  /// Returns the call that runs the episodes of this seed and epoch, and writes their record to `outputs`.
  Call draw(Launcher& launcher, std::uint64_t seed, int epoch, Address outputs) const;

 private:
  Backend& backend_;
  Buffer appended_;
  Buffer rows_;
  Task task_;
};

/// Runs the rollouts of one batch, and keeps what it has prepared for them.
class Rollouts {
 public:
  struct Prepared {
    Task task;
    Path path;
  };

  /// Also sets `path`.
  Rollout run(Launcher& launcher, int instances, const Episodes& episodes, const RolloutOptions& options,
              const std::function<Prepared()>& prepare, Path& path);
  void clear() { kept_.clear(); }

 private:
  struct Kept {
    Prepared prepared;
    EpisodeStarts starts;
  };

  std::map<Episodes, Kept> kept_;
  StagingBuffer given_starts_;
  Buffer record_;
  std::size_t record_floats_ = 0;
};

/// Takes the results out of the rows of EpisodeRecord::trajectories.
Rollout from_trajectories(const Episodes& episodes, std::span<const float> rows);

}  // namespace fascicle::engine
