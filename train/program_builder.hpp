#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "engine/batch/device_batch.hpp"
#include "engine/runtime/instance_scalars.hpp"
#include "train/row_feed.hpp"
#include "train/saved_state.hpp"
#include "train/trainer_spec.hpp"

namespace fascicle::training {

inline const RowChoice every_row;

/// Builds the operations of a trainer's epoch, and owns the trainer's state on the device: its vectors and scalars.
class ProgramBuilder {
 public:
  ProgramBuilder(engine::DeviceBatch& batch, const engine::Samples& samples, const TrainOptions& options,
                 const TrainerSpec& spec, const RowChoice& rows = every_row);

  [[nodiscard]] double setting(const std::string& name, int instance) const {
    return global_setting(name, batch.global_index(instance));
  }
  /// The setting, or `default_value` if it is 0. This serves defaults that depend on the network or the data.
  [[nodiscard]] double setting_or(const std::string& name, int instance, double default_value) const;
  /// Whether the setting is not 0 for any instance, on any MPI rank.
  [[nodiscard]] bool uses(const std::string& name) const;
  /// A setting that changes the program's structure. Throws unless it is one whole number for all instances.
  [[nodiscard]] int common(const std::string& name) const;
  [[nodiscard]] int rows_in_update() const { return engine::rows_between(args_, 0, args_.minibatch); }
  /// Without the padding of a short row list.
  [[nodiscard]] int rows_in_update(int instance) const {
    return feed_ ? feed_->rows_in_update(instance) : rows_in_update();
  }
  [[nodiscard]] double updates_in_all() const;

  /// Allocates the rules' next vector, for each instance or particle. Checkpoints store it if it has a name. Vector 0
  /// is the batch's weights, except that a swarm trainer adds its own.
  engine::InstanceArray& add_vector(const std::string& name);
  /// Likewise with one vector for each instance, not each particle. A rule sees it only if the caller binds it.
  engine::InstanceArray& add_instance_vector(const std::string& name);
  void add_gradient() { add_vector(""); }
  /// Fills a row of scalars with each instance's hyperparameter. Restoring a checkpoint leaves such a row alone.
  void set_constant(int row, const std::function<double(int instance)>& value);
  void set_constant(int row, const std::string& name);
  /// Sets the initial value of a row that the program changes.
  void start(int row, float value);
  /// Training has converged once this row is 0 for all instances.
  void continue_while(int row) { unfinished_row_ = row; }

  /// An epoch of backpropagation, which applies these rules after each mini-batch's gradient.
  [[nodiscard]] engine::PassOp gradient(const std::vector<int>& rules, engine::Metric metric = engine::Metric::none,
                                        int repeats = 1);
  [[nodiscard]] engine::Pass gradient_pass(engine::Metric metric = engine::Metric::none) const;
  /// Like `gradient`, for a pass that the trainer built itself.
  [[nodiscard]] engine::PassOp pass_op(engine::Pass pass, const std::vector<int>& rules);
  /// An epoch of plain SGD: weights -= RATE * gradient. Where it can, it updates in place and stores no gradient.
  [[nodiscard]] engine::PassOp descent(const engine::Pass& pass);
  [[nodiscard]] engine::PassOp loss(engine::Metric metric);
  [[nodiscard]] engine::RuleOp apply(int rule) const;

  /// Redraws the batch's weights if `init` asks for it. Call it last, so that a set-up that throws keeps the weights.
  void start_weights();
  /// Draws this epoch's order of the sequences if they are shuffled, sets its rate, and tells random steps the epoch.
  void start_epoch(std::size_t epoch);
  [[nodiscard]] bool converged() const;
  [[nodiscard]] engine::InstanceScalars& scalars() { return scalars_; }
  [[nodiscard]] engine::InstanceArray& vector_named(const std::string& name) { return vectors_.find(name)->second; }
  void save(TrainerState& state) const;
  void restore(const TrainerState& state);
  /// Continues from the state of the same trainer under other settings. A vector that is named after the `changed`
  /// setting, as es's deviation is, starts anew.
  void take_over(const ProgramBuilder& earlier, const std::string& changed);

  engine::DeviceBatch& batch;
  const engine::Samples samples;
  const TrainOptions& options;
  const int particles;      ///< of each instance's swarm, or 1 if the trainer has no swarms
  engine::Program publish;  ///< copies the result into the batch's weights, if the epoch works on other vectors

 private:
  [[nodiscard]] double global_setting(const std::string& name, std::size_t instance) const;
  [[nodiscard]] engine::PassOp placed(engine::Pass pass, engine::PassArgs args, const std::vector<int>& rules);
  [[nodiscard]] int shuffled_together() const;

  const TrainerSpec& spec_;
  engine::Objective objective_;
  engine::Layout layout_;
  engine::PassArgs args_;
  engine::Operands operands_;
  std::multimap<std::string, engine::InstanceArray> vectors_;
  int vectors_used_ = 0;
  engine::InstanceScalars scalars_;
  engine::InstanceArray mask_;
  engine::InstanceArray chain_;
  engine::Buffer order_;
  std::optional<RowFeed> feed_;
  std::vector<int> constant_rows_;
  int unfinished_row_ = engine::none;
};

/// Fills `vectors`, of which each instance may have several, with uniform values from [low, high). Frozen and stuck
/// parameters get their values from the batch's weights.
void draw_uniformly(const engine::DeviceBatch& batch, engine::InstanceArray& vectors, int stream, float low,
                    float high);

/// Finds the epoch's first PassOp. Every trainer's epoch has at least one.
engine::Program::const_iterator first_pass_op(const engine::Program& epoch);

}  // namespace fascicle::training
