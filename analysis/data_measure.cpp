#include "analysis/data_measure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/network_kinds.hpp"
#include "analysis/score.hpp"
#include "engine/runtime/parallel.hpp"
#include "fascicle/error.hpp"
#include "formats/io/text.hpp"

namespace fascicle::analysis {

DataMeasure::Kind DataMeasure::kind_named(const std::string& name) {
  if (name == "mse") return Kind::mse;
  if (name == "accuracy") return Kind::accuracy;
  if (name == "log_loss" || name == "log-loss") return Kind::log_loss;
  throw UsageError(fmt::format("the measure must be mse, accuracy or log_loss, not {}", formats::quote(name)));
}

DataMeasure::DataMeasure(const std::string& name, std::span<const Network> specimens, const Data& data,
                         const BatchOptions& options)
    : kind_(kind_named(name)),
      data_(data),
      wanted_(data.targets.empty() ? data.inputs : data.targets),
      threads_(int(std::min<std::size_t>(options.threads, omp_get_max_threads()))),
      inputs_(data.inputs, options.device) {
  if (data.rows() == 0) throw Error("there are no samples");
  if (specimens.size() > 1 && data.targets.empty() && (data.patches || finds_winner(specimens[0]))) {
    throw Error("the mean of these networks' outputs has nothing to be held against; pick one of them");
  }
  if (specimens.size() > 1 || kind_ != Kind::mse) floats_per_trial_ = data.rows() * specimens[0].output_count();
  if (kind_ == Kind::mse) {
    if (!data.targets.empty()) targets_.emplace(data.target_view(), options.device);
    return;
  }
  if (!data.targets.empty()) classes_ = classes_in(data.targets, data.widths.outputs).value_or(classes_);
  if (classes_.empty()) {
    throw Error(fmt::format("{} needs targets that are classes, written with 0 and 1 or with -1 and 1; try mse", name));
  }
  signed_targets_ = std::ranges::count(data.targets, -1.0F) > 0;
}

View DataMeasure::input_view() const { return data_.patches ? patches_of(inputs_, *data_.patches) : View(inputs_); }

std::vector<float> DataMeasure::of_instances(Batch& batch, View inputs) {
  if (kind_ != Kind::mse) return of_outputs(batch.run(inputs));
  return batch.loss(inputs, targets_ ? View(*targets_) : input_view());
}

std::vector<float> DataMeasure::of_trials(std::size_t members, const MemberBatch& batch_of, Path& path) {
  if (members == 1) {
    Batch batch = batch_of(0);
    const bool mirrors = data_.targets.empty();
    std::vector<float> values = mirrors ? batch.loss(input_view(), {}) : of_instances(batch, input_view());
    path = batch.path();
    return values;
  }
  std::vector<double> sums;
  std::vector<float> outputs;
  for (std::size_t member = 0; member < members; ++member) {
    Batch batch = batch_of(member);
    outputs.resize(batch.instances() * wanted_.size());
    sums.resize(outputs.size());
    batch.run(input_view(), outputs);
    path = batch.path();
    std::ranges::transform(sums, outputs, sums.begin(), std::plus());
  }
  std::ranges::transform(sums, outputs.begin(), [&](double sum) { return float(sum / double(members)); });
  return of_outputs(outputs);
}

std::vector<float> DataMeasure::of_outputs(std::span<const float> outputs) {
  if (!belief_) {
    const auto [lowest, highest] = std::ranges::minmax(outputs);
    belief_ = belief_for(data_.widths.outputs, lowest, highest, signed_targets_);
  }
  std::vector<float> values(outputs.size() / wanted_.size());
  engine::for_each_index(0, int(values.size()), threads_, [&](int trial) {
    values[trial] = float(of_one_trial(outputs.subspan(trial * wanted_.size(), wanted_.size())));
  });
  return values;
}

double DataMeasure::of_one_trial(std::span<const float> outputs) const {
  if (kind_ == Kind::mse) return sum_of_squared_differences(outputs, wanted_) / double(wanted_.size());
  if (!std::ranges::all_of(outputs, [](float output) { return std::isfinite(output); })) return NAN;
  const std::size_t width = data_.widths.outputs;
  double sum = 0;
  for (std::size_t i = 0; i < classes_.size(); ++i) {
    const std::span<const float> row = outputs.subspan(i * width, width);
    sum += kind_ == Kind::log_loss ? log_loss_of(row, classes_[i], *belief_)
                                   : double(predicted_class(row, signed_targets_) == classes_[i]);
  }
  return sum / double(classes_.size());
}

}  // namespace fascicle::analysis
