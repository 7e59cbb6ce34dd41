// Looks up activations and their parameters by name, and checks their values.
#include "engine/network/activation.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <sstream>

#include "engine/runtime/fail.hpp"

namespace fascicle {
namespace {

using engine::fail;

struct KnownActivation {
  KnownActivation(const char* name, const char* defaults) : name(name) {
    std::istringstream words(defaults);
    for (std::string word; words >> word;) {
      const std::size_t equals = word.find('=');
      parameters.push_back(word.substr(0, equals));
      std::from_chars(word.data() + equals + 1, word.data() + word.size(), values.emplace_back());
    }
  }

  std::string name;
  std::vector<std::string> parameters;
  std::vector<float> values;
};

const std::vector<KnownActivation>& kinds() {
#define FASCICLE_AS_ENTRY(name, defaults) KnownActivation(#name, defaults),
  static const std::vector<KnownActivation> all{FASCICLE_ACTIVATIONS(FASCICLE_AS_ENTRY) KnownActivation("softmax", "")};
  return all;
}

const KnownActivation& kind_named(const std::string& name) {
  const auto found = std::ranges::find(kinds(), name, &KnownActivation::name);
  if (found != kinds().end()) return *found;
  std::vector<std::string> names;
  for (const KnownActivation& kind : kinds()) names.push_back(kind.name);
  fail("unknown activation \"{}\"; the kinds are {}", name, fmt::join(names, ", "));
}

float default_of(const KnownActivation& kind, const std::string& parameter) {
  if (kind.name == "softmax") fail("softmax has no parameter \"{}\", nor any other", parameter);
  if (parameter == "limit") return std::numeric_limits<float>::infinity();
  const auto found = std::ranges::find(kind.parameters, parameter);
  if (found == kind.parameters.end()) {
    fail("{} has no parameter \"{}\"; it takes {} and limit", kind.name, parameter, fmt::join(kind.parameters, ", "));
  }
  return kind.values[found - kind.parameters.begin()];
}

void check_shape(const Activation& activation, const engine::ActivationFn& function) {
  const std::string& kind = activation.kind;
  const auto& [a, b, c, d] = function.p;
  if ((kind == "trapezoid" || kind == "pi") && (a > b || c > d)) {
    fail("a {} has the corners {}, {}, {} and {}; a must not pass b, nor c pass d", kind, a, b, c, d);
  }
  if (kind == "ramp" && activation["from"] >= activation["to"]) {
    fail("a ramp from {} to {} is empty; \"from\" must be below \"to\"", activation["from"], activation["to"]);
  }
  if ((kind == "gaussian" || kind == "bell") && activation["width"] == 0) fail("a {}'s width must not be 0", kind);
  if (kind == "gaussian2" && (a == 0 || c == 0)) fail("a gaussian2's rise and fall must not be 0");
  if (kind == "softplus" && a == 0) fail("a softplus's slope must not be 0");
  if (kind == "log" && a <= 0) fail("a log's least is {}; it must be above 0", a);
}

}  // namespace

float Activation::operator[](const std::string& parameter) const {
  const float fallback = default_of(kind_named(kind), parameter);
  const auto given = parameters.find(parameter);
  return given == parameters.end() ? fallback : given->second;
}

std::vector<Activation> activations() {
  std::vector<Activation> all;
  for (const KnownActivation& kind : kinds()) {
    Activation& activation = all.emplace_back(kind.name);
    for (std::size_t i = 0; i < kind.values.size(); ++i) activation.parameters[kind.parameters[i]] = kind.values[i];
  }
  return all;
}

std::optional<std::vector<std::string>> engine::positional_parameters(const std::string& kind) {
  const auto found = std::ranges::find(kinds(), kind, &KnownActivation::name);
  if (found == kinds().end() || kind == "softmax") return std::nullopt;
  return found->parameters;
}

engine::ActivationFn engine::compile(const Activation& activation) {
  const KnownActivation& kind = kind_named(activation.kind);
  for (const auto& [name, value] : activation.parameters) {
    if (value != default_of(kind, name) && !std::isfinite(value)) {
      fail("{}'s {} is {}; it must be finite", kind.name, name, value);
    }
  }
  if (kind.name == "softmax") return {linear_kind, 0, none, {1}};

  const float limit = activation["limit"];
  if (limit < 0) fail("{}'s limit is {}; it must not be negative", kind.name, limit);
  ActivationFn function{static_cast<int>(&kind - kinds().data()), 0, std::isinf(limit) ? none : limit, {}};
  for (std::size_t i = 0; i < kind.parameters.size(); ++i) function.p[i] = activation[kind.parameters[i]];
  check_shape(activation, function);
  return function;
}

}  // namespace fascicle
