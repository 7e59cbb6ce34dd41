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
class ProgramBuilder {
 public:
  ProgramBuilder(engine::DeviceBatch& batch, const engine::Samples& samples, const TrainOptions& options,
                 const TrainerSpec& spec);

  [[nodiscard]] double setting(const std::string& name, int instance) const {
    return global_setting(name, batch.global_index(instance));
  }
  /// For a setting whose default depends on the job, and is given as 0.
  [[nodiscard]] double setting_or(const std::string& name, int instance, double default_value) const;
  /// Whether the setting of any instance of the job is not 0.
  [[nodiscard]] bool uses(const std::string& name) const;
  /// A setting that shapes the program, and so is whole and the same for all instances.
  [[nodiscard]] int common(const std::string& name) const;
  [[nodiscard]] int rows_in_update() const { return engine::rows_between(args_, 0, args_.minibatch); }
  [[nodiscard]] double updates_in_all() const;

  /// The rules' next vector, which is saved if it has a name. All but a swarm have the batch's weights as their first.
  engine::InstanceArray& add_vector(const std::string& name);
  /// One for each instance of a swarm, and no rule's unless it is given it.
  engine::InstanceArray& add_instance_vector(const std::string& name);
  void add_gradient() { add_vector(""); }
  /// Gives a row of the scalars a value for each instance, which nothing changes.
  void set_constant(int row, const std::function<double(int instance)>& value);
  void set_constant(int row, const std::string& name);
  /// Gives a row its first value.
  void start(int row, float value);
  /// Training has converged once this row is 0 for all instances.
  void continue_while(int row) { unfinished_row_ = row; }

  /// An epoch's updates, each followed by these rules.
  [[nodiscard]] engine::PassOp gradient(const std::vector<int>& rules, int metric = engine::METRIC_NONE,
                                        int repeats = 1);
  [[nodiscard]] engine::Pass gradient_pass(int metric = engine::METRIC_NONE) const;
  /// Likewise for a pass of the trainer's own. With `kohonen_pull` as in PassArgs.
  [[nodiscard]] engine::PassOp pass_op(engine::Pass pass, const std::vector<int>& rules, bool kohonen_pull = false);
  /// Each update moves the weights by -RATE times its gradient, which is stored only where it must be.
  [[nodiscard]] engine::PassOp descent(const engine::Pass& pass, bool kohonen_pull = false);
  [[nodiscard]] engine::PassOp loss(int metric);
  [[nodiscard]] engine::RuleOp apply(int rule) const;

  /// Draws the batch's weights anew if `init` asks for it. It comes last, when nothing can be refused any more.
  void start_weights();
  /// Draws this epoch's order of the sequences, if they are shuffled.
  void shuffle(std::size_t epoch);
  [[nodiscard]] bool converged() const;
  [[nodiscard]] engine::InstanceScalars& scalars() { return scalars_; }
  void save(TrainerState& state) const;
  void restore(const TrainerState& state);

  engine::DeviceBatch& batch;
  const engine::Samples samples;
  const TrainOptions& options;
  const int particles;      ///< vectors for each instance
  engine::Program publish;  ///< brings the batch's weights up to date, if the epoch does not work on them

 private:
  [[nodiscard]] double global_setting(const std::string& name, std::size_t instance) const;
  [[nodiscard]] engine::PassOp placed(engine::Pass pass, engine::PassArgs args, const std::vector<int>& rules);
  [[nodiscard]] int shuffled_together() const;

  const TrainerSpec& spec_;
  engine::Layout layout_;
  engine::PassArgs args_;
  engine::Operands operands_;
  std::multimap<std::string, engine::InstanceArray> vectors_;
  int vectors_used_ = 0;
  engine::InstanceScalars scalars_;
  engine::InstanceArray mask_;
  engine::InstanceArray chain_;
  engine::Buffer order_;
  std::vector<int> constant_rows_;
  int unfinished_row_ = engine::none;
};

/// Gives one or more vectors for each instance values drawn from [low, high), or the batch's where those are fixed.
void draw_uniformly(const engine::DeviceBatch& batch, engine::InstanceArray& vectors, int stream, float low,
                    float high);

/// Every epoch has one.
engine::Program::const_iterator first_pass_op(const engine::Program& epoch);

/// The array of that name in a saved state, which must have `size` values.
const std::vector<float>& array_in(const TrainerState& state, const std::string& name, std::size_t size);

}  // namespace fascicle::training
