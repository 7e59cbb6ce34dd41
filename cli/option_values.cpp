#include "cli/option_values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "fascicle/error.hpp"
#include "formats/io/text.hpp"
#include "formats/models/fault_kind.hpp"

namespace fascicle::cli {
namespace {

// In the order of the enumeration.
constexpr std::array<std::string_view, 4> loss_names{"mse", "cross-entropy", "huber", "quantile"};

// None unless all parts are numbers. "-1...1" could end in 1 or in .1, and so is none.
std::vector<double> numbers_in(const std::string& text, std::string_view separator) {
  std::vector<double> values;
  for (const std::string& part : split(text, separator)) values.push_back(to_number(part));
  const bool sound = std::ranges::none_of(values, [](double value) { return std::isnan(value); });
  return sound && text.find("...") == std::string::npos ? values : std::vector<double>();
}

// 0 for a part that is no whole number.
std::vector<std::size_t> counts_in(const std::string& text, std::string_view separator) {
  std::vector<std::size_t> counts;
  for (const std::string& part : split(text, separator)) counts.push_back(formats::to_count(part).value_or(0));
  return counts;
}

void set_parameter(Activation& activation, const std::string& name, float value, const std::string& option) {
  try {
    std::ignore = activation[name];
  } catch (const Error& unknown) {
    throw UsageError(fmt::format("{}: {}", option, unknown.what()));
  }
  activation.parameters[name] = value;
}

}  // namespace

std::vector<Activation> read_activations(const Arguments& arguments, const std::string& option) {
  const std::vector<Activation> kinds = activations();
  std::vector<Activation> list;
  for (const std::string& item : split(formats::lower_case(arguments.text(option)), ",")) {
    for (const std::string& word : split(item, ":")) {
      const std::vector<std::string> sides = split(word, "=");
      if (sides.size() == 2 && !list.empty() && !std::isnan(to_number(sides[1]))) {
        set_parameter(list.back(), sides[0], float(to_number(sides[1])), option);
      } else if (std::ranges::find(kinds, word, &Activation::kind) != kinds.end()) {
        list.emplace_back(word);
      } else {
        arguments.reject(option, fmt::format("kinds as in sigmoid:slope=2 ({})",
                                             fmt::join(kinds | std::views::transform(&Activation::kind), ", ")));
      }
    }
  }
  return list;
}

Setting read_setting(const Arguments& arguments, const std::string& option) {
  const std::vector<double> ends = numbers_in(arguments.text(option), "..");
  if (ends.size() == 1) return ends[0];
  // An end that is too small for a float counts as 0.
  if (ends.size() == 2 && double(float(ends[0])) * float(ends[1]) > 0) return {ends[0], ends[1]};
  arguments.reject(option, "a number such as 0.5, or a spread on one side of 0 such as 0.01..1");
}

std::map<std::string, double> read_constants(const Arguments& arguments) {
  std::map<std::string, double> constants;
  for (const std::string& pair : arguments.list("--set")) {
    const std::vector<std::string> sides = split(pair, "=");
    const double value = sides.size() == 2 ? to_number(sides[1]) : NAN;
    if (std::isnan(value) || !constants.emplace(sides[0], value).second)
      arguments.reject("--set", "each name once, with a number, as in gravity=1.6");
  }
  return constants;
}

std::string read_device(const Arguments& arguments) {
  const std::vector<std::string> parts = arguments.list("--device", ":");
  const auto is = [&](std::string_view kind) { return !parts.empty() && parts[0] == kind; };
  const bool numbered = parts.size() == 2 && formats::to_count(parts[1]);
  if (is("cpu") || ((is("cuda") || is("opencl")) && (parts.size() == 1 || numbered)) ||
      ((is("auto") || is("reference")) && parts.size() == 1)) {
    return fmt::to_string(fmt::join(parts, ":"));
  }
  arguments.reject("--device", "auto, cpu, cuda[:N], opencl[:N] or reference");
}

Autoencoder read_autoencoder(const Arguments& arguments) {
  const std::vector<std::string> names = split(autoencoder_choices, "|");
  return Autoencoder(std::ranges::find(names, arguments.text("--autoencoder")) - names.begin());
}

Extent read_patch(const Arguments& arguments) {
  const std::vector<std::size_t> sides = counts_in(formats::lower_case(arguments.text("--patch")), "x");
  const auto is_side = [](std::size_t side) { return side % 2 == 1 && side < 1'000'000; };
  if (sides.empty() || sides.size() > 2 || !std::ranges::all_of(sides, is_side)) {
    arguments.reject("--patch", "odd numbers of rows and columns, as in 3x3");
  }
  return {sides.front(), sides.back()};
}

std::array<float, 2> read_init(const Arguments& arguments) {
  const std::vector<double> ends = numbers_in(arguments.text("--init"), "..");
  if (ends.size() != 2 || ends[0] > ends[1]) arguments.reject("--init", "LOW..HIGH, as in -0.5..0.5");
  return {float(ends[0]), float(ends[1])};
}

std::array<double, 3> read_split(const Arguments& arguments) {
  const std::vector<double> shares = numbers_in(arguments.text("--split"), "/");
  if (shares.size() < 2 || shares.size() > 3 || shares[0] <= 0 || std::ranges::min(shares) < 0) {
    arguments.reject("--split", "the shares for training, validation and test, as in 80/20 or 40/30/30");
  }
  return {shares[0], shares[1], shares.size() == 3 ? shares[2] : 0};
}

double read_rebalance(const Arguments& arguments) {
  const double share = to_number(arguments.text("--rebalance"));
  if (!(share >= 0 && share < 1)) arguments.reject("--rebalance", "a share from 0 and under 1");
  return share;
}

float read_threshold(const Arguments& arguments) {
  const double threshold = to_number(arguments.text("--threshold"));
  if (!(threshold >= 0 && threshold <= 1)) arguments.reject("--threshold", "a number from 0 to 1");
  return float(threshold);
}

std::size_t read_batch(const Arguments& arguments) {
  const std::string text = arguments.text("--batch");
  const std::size_t samples = text == "all" ? all_samples : formats::to_count(text).value_or(0);
  if (samples == 0) arguments.reject("--batch", "a whole number from 1, or all");
  return samples;
}

std::pair<Loss, double> read_loss(const Arguments& arguments) {
  const std::vector<std::string> words = arguments.list("--loss", ":");
  const auto* const name = words.empty() ? loss_names.end() : std::ranges::find(loss_names, words[0]);
  const auto loss = static_cast<Loss>(name - loss_names.begin());
  const double quantile = words.size() == 2 ? to_number(words[1]) : TrainOptions().quantile;
  if (name == loss_names.end() || words.size() != (loss == Loss::quantile ? 2 : 1) || !(quantile > 0 && quantile < 1))
    arguments.reject("--loss", "one of mse, cross-entropy, huber, or quantile:Q with a Q between 0 and 1");
  return {loss, quantile};
}

std::vector<std::size_t> read_hidden(const Arguments& arguments) {
  std::vector<std::size_t> sizes = counts_in(arguments.text("--hidden"), ",");
  if (std::ranges::count(sizes, 0U) > 0) arguments.reject("--hidden", "the layers' sizes, as in 10,5");
  return sizes;
}

Fault read_fault_kind(const Arguments& arguments) {
  if (const std::optional<Fault> kind = formats::fault_kind(arguments.text("--kind"))) return *kind;
  arguments.reject("--kind", formats::fault_kinds);
}

std::optional<std::size_t> read_pick(const Arguments& arguments, std::size_t instances, std::size_t best) {
  const std::string choice = arguments.text("--pick");
  if (choice == "mean" || choice == "all") return std::nullopt;
  if (choice == "best") return best;
  const std::size_t index = formats::to_count(choice).value_or(instances);
  if (index < instances) return index;
  arguments.reject("--pick", fmt::format("best, mean, all or an index from 0 to {}", instances - 1));
}

}  // namespace fascicle::cli
