#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/log_loss.hpp"
#include "analysis/measure.hpp"
#include "fascicle/data.hpp"

namespace fascicle::analysis {

/// The mse, accuracy or log-loss of the outputs for some data. An ensemble's outputs are the mean of its members'.
class DataMeasure : public Measure {
 public:
  /// Puts the data, which must outlive the measure, on the device. `name` is that of a field of Metrics.
  DataMeasure(const std::string& name, std::span<const Network> specimens, const Data& data,
              const BatchOptions& options);

  [[nodiscard]] bool higher_is_better() const override { return kind_ == Kind::accuracy; }
  [[nodiscard]] std::size_t floats_per_trial() const override { return floats_per_trial_; }
  [[nodiscard]] std::vector<float> of_trials(std::size_t members, const MemberBatch& batch_of, Path& path) override;

  /// Each instance's value when it gets `inputs`, which may be a later layer's, in place of the data's.
  [[nodiscard]] std::vector<float> of_instances(Batch& batch, View inputs);
  [[nodiscard]] const Data& data() const { return data_; }
  [[nodiscard]] View input_view() const;

 private:
  enum class Kind : std::uint8_t { mse, accuracy, log_loss };

  [[nodiscard]] static Kind kind_named(const std::string& name);
  [[nodiscard]] std::vector<float> of_outputs(std::span<const float> outputs);
  [[nodiscard]] double of_one_trial(std::span<const float> outputs) const;

  Kind kind_;
  const Data& data_;
  std::span<const float> wanted_;  ///< the targets, or the inputs if there are none
  int threads_;
  std::size_t floats_per_trial_ = 0;
  Array inputs_;
  std::optional<Array> targets_;
  std::vector<std::uint32_t> classes_;
  bool signed_targets_ = false;
  std::optional<Belief> belief_;  ///< that of the baseline's outputs holds for all trials, so that they can be compared
};

}  // namespace fascicle::analysis
