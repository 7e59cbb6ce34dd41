// A FANN neuron with steepness s computes f(x), where x is s times its sum, clamped to +-150 / s.
#include "formats/models/fann_activations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>
#include <string_view>

#include "fascicle/error.hpp"

namespace fascicle::formats {
namespace {

constexpr double clamp = 150;
constexpr float never = std::numeric_limits<float>::infinity();

// Dividing the steepness by this and multiplying the weights by it is exact, and moves the clamp out of sight.
constexpr float flattening = 0x1p32F;

struct Function {
  std::string_view kind;
  float low = 0;  // our parameter, for the kinds that have it; `high` is always 1
  float at_zero = 0;
  float flat_from = never;  // the |x| past which float32 sees no more change
  float slope = 1;          // ours, at steepness 1
};

// By FANN's numbers. It never implemented 9, which gives 0, and the last two came after version 2.2.
constexpr std::size_t functions_in_2_2 = 18;
constexpr std::size_t linear_piece = 12;
constexpr std::array<Function, 20> functions{{
    {"linear"},
    {"step", 0, 1, 0},
    {"step", -1, 1, 0},
    {"sigmoid", 0, 0.5F, 10, 2},
    {"stepwise", 0, 0.5F, 3, 2},
    {"tanh", 0, 0, 10},
    {"stepwise", -1, 0, 3, 2},
    {"gaussian", 0, 1, 5},
    {"gaussian", -1, 1, 5},
    {""},
    {"elliot", 0, 0.5F},
    {"elliot", -1, 0},
    {"ramp", 0, 0, 1},
    {"ramp", -1, 0, 1},
    {"sine", -1, 0},
    {"cosine", -1, 1},
    {"sine", 0, 0.5F},
    {"cosine", 0, 1},
    {"relu"},
    {"leaky_relu"},
}};

const std::map<std::string, float>& defaults_of(std::string_view kind) {
  static const std::vector<Activation> all = activations();
  return std::ranges::find(all, kind, &Activation::kind)->parameters;
}

// The function and the line from our potential to its x, before any clamp.
ToFann unclamped(const Activation& activation) {
  const std::string& kind = activation.kind;
  if (kind == "relu") {  // the foot of a very long linear piece
    return {linear_piece, 1, {activation["slope"] / flattening}, {flattening}};
  }
  const auto known = std::span(functions).first(functions_in_2_2);
  auto function = std::ranges::find(known, kind, &Function::kind);
  if (function == known.end() || (kind == "step" && activation["radius"] >= 0)) {
    throw Error(fmt::format("FANN has no activation {}{}", kind, kind == "step" ? " with a radius" : ""));
  }
  Line output;
  if (defaults_of(kind).contains("low")) {
    const float low = activation["low"];
    const float high = activation["high"];
    if (low == high) return {0, 1, {0, low}, {}};
    const auto exact = std::ranges::find_if(known, [&](const Function& f) { return f.kind == kind && f.low == low; });
    if (exact != known.end()) function = exact;
    output.factor = (double(high) - low) / (1 - function->low);
    output.offset = high - output.factor;
  }
  Line x;
  if (kind == "gaussian") {
    x.factor = 1 / double(activation["width"]);
  } else if (kind == "ramp") {
    x.factor = (1 - function->low) / (double(activation["to"]) - activation["from"]);
    x.offset = function->low - x.factor * activation["from"];
  } else if (kind != "step") {
    x.factor = activation["slope"] / function->slope;
  }
  return {std::size_t(function - known.begin()), 1, x, output};
}

}  // namespace

std::optional<FromFann> from_fann(std::size_t function, float steepness) {
  if (function >= functions.size()) return std::nullopt;
  const auto& [kind, low, at_zero, flat_from, slope] = functions.at(function);
  if (kind.empty() || steepness == 0) return FromFann{{"step", {{"low", at_zero}, {"high", at_zero}}}};

  // Undoing the flattening gives weights that can be trained.
  const bool flattened = flat_from == never && steepness < 256 / flattening;
  const float s = flattened ? steepness * flattening : steepness;
  const std::map<std::string, float>& defaults = defaults_of(kind);
  std::map<std::string, float> parameters;
  const auto set = [&](const std::string& name, float value) {
    if (defaults.contains(name) && defaults.at(name) != value) parameters[name] = value;
  };
  set("slope", slope * s);
  set("width", 1 / s);
  set("low", low);
  set("from", low / s);
  set("to", 1 / s);
  if (!flattened && clamp / s < flat_from) parameters["limit"] = float(clamp / s / s);
  return FromFann{{std::string(kind), parameters}, flattened ? 1 / flattening : 1};
}

ToFann to_fann(const Activation& activation) {
  ToFann neuron = unclamped(activation);
  const Line x = neuron.sum;
  const double gain = x.factor == 0 ? 1 : std::abs(x.factor);
  const float flat_from = functions.at(neuron.function).flat_from;
  const auto limit = activation.parameters.find("limit");
  const double reach = limit == activation.parameters.end() || x.factor == 0 ? never : gain * limit->second;

  double steepness = clamp / gain < flat_from ? gain / flattening : gain;
  if (reach - std::abs(x.offset) < flat_from) {  // our limit shows, so FANN's clamp must fall just there
    if (x.offset != 0) throw Error("FANN cannot limit a ramp that is not centred");
    steepness = std::abs(clamp / reach / gain - 1) < 1e-6 ? gain : clamp / reach;
  }
  neuron.steepness = float(steepness);
  neuron.sum = {x.factor / steepness, x.offset / steepness};
  return neuron;
}

}  // namespace fascicle::formats
