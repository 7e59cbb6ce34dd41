#include "fit/held_out.hpp"

#include <algorithm>
#include <cmath>

#include "engine/ir/steps.hpp"
#include "formats/prepare/class_rows.hpp"

namespace fascicle::fitting {
namespace {

constexpr std::size_t chunk_floats = std::size_t{1} << 21U;
constexpr float least_probability = 1e-7F;

}  // namespace

HeldOut::HeldOut(const Data& data, bool classes, const std::vector<RowList>& folds, std::size_t instances,
                 std::size_t most)
    : data(data), classes(classes) {
  const std::size_t used = std::min(folds.size(), instances);
  for (std::size_t fold = 0; fold < folds.size(); ++fold) {
    const RowList& all = folds[fold];
    const std::size_t count = fold < used ? std::min(all.size(), engine::divide_up(most, used)) : 0;
    for (std::size_t i = 0; i < count; ++i) rows_.push_back(all[i * all.size() / count]);
    starts_.push_back(rows_.size());
  }
}

std::vector<Predictions> HeldOut::predict(Batch& batch, const ReadInputs& read) const {
  const std::size_t folds = starts_.size() - 1;
  const std::size_t instances = batch.instances();
  const std::size_t inputs = batch.network().input_count();
  const std::size_t outputs = data.widths.outputs;
  std::size_t longest = 1;
  for (std::size_t fold = 0; fold < folds; ++fold) longest = std::max(longest, starts_[fold + 1] - starts_[fold]);
  // All chunks have one size, so that the batch prepares one program.
  const std::size_t chunks = engine::divide_up(longest * instances * (inputs + outputs), chunk_floats);
  const std::size_t chunk = engine::divide_up(longest, chunks);
  std::vector<float> in(instances * chunk * inputs);
  std::vector<float> out(instances * chunk * outputs);
  std::vector families(engine::divide_up(instances, folds), Predictions(rows_.size() * outputs, NAN));
  for (std::size_t done = 0; done < longest; done += chunk) {
    const auto for_each_place = [&](const auto& visit) {
      for (std::size_t i = 0; i < instances; ++i) {
        const std::size_t first = starts_[i % folds] + done;
        for (std::size_t index = first; index < std::min(first + chunk, starts_[i % folds + 1]); ++index)
          visit(i / folds, index, i * chunk + index - first);
      }
    };
    for_each_place([&](std::size_t, std::size_t index, std::size_t place) {
      read(index, std::span(in).subspan(place * inputs, inputs));
    });
    batch.run(View(in.data(), {instances, chunk, inputs}), MutableView(out.data(), {instances, chunk, outputs}));
    for_each_place([&](std::size_t family, std::size_t index, std::size_t place) {
      std::copy_n(&out[place * outputs], outputs, &families[family][index * outputs]);
    });
  }
  return families;
}

std::span<const float> HeldOut::targets(std::size_t index) const {
  return std::span(data.targets).subspan(rows_[index] * data.widths.outputs, data.widths.outputs);
}

template <typename Term>
double HeldOut::mean_over_rows(const Predictions& predictions, const Term& term) const {
  const std::size_t outputs = data.widths.outputs;
  double sum = 0;
  double total = 0;
  for (std::size_t index = 0; index < rows_.size(); ++index) {
    const std::span<const float> found = std::span(predictions).subspan(index * outputs, outputs);
    if (std::isnan(found[0])) continue;
    const double weight = data.weights.empty() ? 1 : data.weights[rows_[index]];
    sum += weight * term(found, targets(index));
    total += weight;
  }
  return sum / total;
}

double HeldOut::loss(const Predictions& predictions) const {
  if (classes) {
    return mean_over_rows(predictions, [](std::span<const float> found, std::span<const float> wanted) {
      return -std::log(std::max(found[formats::class_of(wanted)], least_probability));
    });
  }
  return std::sqrt(mean_over_rows(predictions, [](std::span<const float> found, std::span<const float> wanted) {
    double sum = 0;
    for (std::size_t i = 0; i < found.size(); ++i) sum += std::pow(static_cast<double>(found[i]) - wanted[i], 2);
    return sum / static_cast<double>(found.size());
  }));
}

double HeldOut::accuracy(const Predictions& predictions) const {
  return mean_over_rows(predictions, [](std::span<const float> found, std::span<const float> wanted) {
    return formats::class_of(found) == formats::class_of(wanted) ? 1 : 0;
  });
}

Predictions mean_of(const std::vector<Predictions>& families) {
  Predictions mean(families.front().size());
  for (std::size_t i = 0; i < mean.size(); ++i) {
    double sum = 0;
    double count = 0;
    for (const Predictions& family : families) {
      if (!std::isnan(family[i])) sum += family[i], ++count;
    }
    mean[i] = static_cast<float>(sum / count);
  }
  return mean;
}

}  // namespace fascicle::fitting
