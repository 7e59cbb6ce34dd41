// `--pick`: from a population to one answer, or to an answer from each instance.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "cli/setup.hpp"
#include "fascicle/fascicle.hpp"

namespace fascicle::cli {

struct Pick {
  enum class Kind : std::uint8_t { one, mean, all };

  /// Warns of the instances that a mean leaves out, and refuses a single one that has diverged. The model's
  /// parameters may be those of `rows_to_pick` only.
  Pick(const Arguments& arguments, const Model& model);

  /// Those of the model's `count` instances whose outputs go into the one answer.
  [[nodiscard]] std::vector<std::size_t> instances(std::size_t count) const;

  Kind kind = Kind::one;
  std::size_t index = 0;
  std::set<std::size_t> left_out;  ///< of the mean
};

[[nodiscard]] Option pick_option();
/// The same arguments, in which `--pick` falls back to the mean if MODEL is an ensemble.
[[nodiscard]] Arguments with_default_pick(Arguments arguments);
/// The one instance that is picked, or else all.
[[nodiscard]] formats::Shard rows_to_pick(const Arguments& arguments, std::size_t instances, std::size_t best);

/// The model must have its `parameters`.
[[nodiscard]] std::vector<float> parameters_of(const Model& model, std::size_t instance);
[[nodiscard]] Model only_instance(const Model& model, std::size_t instance);

/// Draws the weights that the model lacks, and makes its faults, as a batch of all its instances does.
void make_concrete(const Arguments& arguments, Model& model);

/// Some rows' outputs, and their targets if those were read. `answer` is 0 unless all instances are picked.
struct Outputs {
  std::size_t answer = 0;
  std::span<const float> values;
  std::span<const float> targets;
};

/// Runs all of a job's data in bounded memory, and returns what ran. `on_outputs` gets all rows of one answer, in
/// order, before those of the next; `on_data` sees each row once. The targets of a network that reconstructs are its
/// inputs.
Path predict(const Arguments& arguments, Setup setup, Pick pick, const std::function<void(const Outputs&)>& on_outputs,
             const std::function<void(const Data&)>& on_data = {});

/// The columns of a table of outputs: with classes, `class` and a score for each; else one for each output.
class OutputColumns {
 public:
  explicit OutputColumns(const Network& network);

  [[nodiscard]] const std::vector<TableWriter::Column>& columns() const { return columns_; }
  [[nodiscard]] std::size_t outputs() const { return outputs_; }
  [[nodiscard]] bool has_classes() const { return columns_.size() > outputs_; }
  void append(std::span<const float> outputs, std::vector<float>& row) const;

 private:
  std::vector<TableWriter::Column> columns_;
  std::size_t outputs_;
};

}  // namespace fascicle::cli
