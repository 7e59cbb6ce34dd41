#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "engine/batch/device_batch.hpp"
#include "engine/runtime/instance_scalars.hpp"
#include "train/trainer_spec.hpp"

namespace fascicle::training {

/// What a trainer builds its program with, and afterwards the keeper of its state on the device.
class Workshop {
 public:
  Workshop(engine::Population& batch, const engine::Samples& samples, const TrainOptions& options,
           const Recipe& recipe);

  [[nodiscard]] double setting(const std::string& name, int instance) const {
    return setting_in_job(name, batch.in_job(instance));
  }
  /// For a setting whose default depends on the job, and is given as 0.
  [[nodiscard]] double setting_or(const std::string& name, int instance, double usual) const;
  /// Whether the setting of any instance of the job is not 0.
  [[nodiscard]] bool uses(const std::string& name) const;
  /// A setting that shapes the program, and so is whole and the same for all instances.
  [[nodiscard]] int common(const std::string& name) const;
  [[nodiscard]] int rows_in_update() const { return engine::rows_between(job_, 0, job_.batch); }
  [[nodiscard]] double updates_in_all() const;

  /// The rules' next vector, which is saved if it has a name. All but a swarm have the batch's weights as their first.
  engine::Vectors& add_vector(const std::string& name);
  /// One for each instance of a swarm, and no rule's unless it is given it.
  engine::Vectors& add_instance_vector(const std::string& name);
  void add_gradient() { add_vector(""); }
  /// Gives a row of the scalars a value for each instance, which nothing changes.
  void hold(int row, const std::function<double(int instance)>& value);
  void hold(int row, const std::string& name);
  /// Gives a row its first value.
  void start(int row, float value);
  /// Training has converged once this row is 0 for all instances.
  void goes_on_while(int row) { unfinished_row_ = row; }

  /// An epoch's updates, each followed by these rules.
  [[nodiscard]] engine::Sweep gradient(const std::vector<int>& rules, int tally = engine::TALLY_NOTHING,
                                       int repeats = 1);
  [[nodiscard]] engine::Pass gradient_pass(int tally = engine::TALLY_NOTHING) const;
  /// Likewise for a pass of the trainer's own. With `pulls` as in Job.
  [[nodiscard]] engine::Sweep sweep(engine::Pass pass, const std::vector<int>& rules, bool pulls = false);
  /// Each update moves the weights by -RATE times its gradient, which is stored only where it must be.
  [[nodiscard]] engine::Sweep descent(const engine::Pass& pass, bool pulls = false);
  [[nodiscard]] engine::Sweep loss(int tally);
  [[nodiscard]] engine::Apply apply(int rule) const;

  /// Draws the batch's weights anew if `init` asks for it. It comes last, when nothing can be refused any more.
  void start_weights();
  /// Draws this epoch's order of the sequences, if they are shuffled.
  void shuffle(std::size_t epoch);
  [[nodiscard]] bool converged() const;
  [[nodiscard]] engine::Scalars& scalars() { return scalars_; }
  void save(TrainerState& state) const;
  void restore(const TrainerState& state);

  engine::Population& batch;
  const engine::Samples samples;
  const TrainOptions& options;
  const int particles;      ///< vectors for each instance
  engine::Program publish;  ///< brings the batch's weights up to date, if the epoch does not work on them

 private:
  [[nodiscard]] double setting_in_job(const std::string& name, std::size_t instance) const;
  [[nodiscard]] engine::Sweep placed(engine::Pass pass, engine::Job job, const std::vector<int>& rules);
  [[nodiscard]] int shuffled_together() const;

  const Recipe& recipe_;
  engine::Layout layout_;
  engine::Job job_;
  engine::Operands operands_;
  std::multimap<std::string, engine::Vectors> vectors_;
  int vectors_used_ = 0;
  engine::Scalars scalars_;
  engine::Vectors mask_;
  engine::Vectors chain_;
  engine::Buffer order_;
  std::vector<int> held_rows_;
  int unfinished_row_ = engine::none;
};

/// Gives one or more vectors for each instance values drawn from [low, high), or the batch's where those are fixed.
void draw_uniformly(const engine::Population& batch, engine::Vectors& vectors, int stream, float low, float high);

/// Every epoch has one.
engine::Program::const_iterator first_sweep(const engine::Program& epoch);

/// The array of that name in a saved state, which must have `size` values.
const std::vector<float>& array_in(const TrainerState& state, const std::string& name, std::size_t size);

}  // namespace fascicle::training
