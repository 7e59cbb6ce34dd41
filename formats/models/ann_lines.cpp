#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "engine/runtime/fail.hpp"
#include "formats/io/text.hpp"
#include "formats/models/ann.hpp"

namespace fascicle::formats::ann {
namespace {

using engine::fail;

// The kinds of activation, and their parameters in the order in which they are written.
const std::map<std::string, std::vector<std::string>> parameters_by_kind{
    {"sigmoid", {"slope"}}, {"tanh", {"slope"}}, {"step", {"low", "high"}}, {"ramp", {"low", "high", "from", "to"}}};

std::vector<std::string_view> parameter_words(std::string_view set, bool has_range) {
  if (!has_range) return words_of(set);
  const std::size_t end = set.find('>');
  if (!set.starts_with('<') || end == std::string_view::npos) return {};
  std::vector<std::string_view> words = split_at(set.substr(1, end - 1), ',');
  if (words.size() != 2) return {};
  for (const std::string_view word : words_of(set.substr(end + 1))) words.push_back(word);
  return words;
}

Activation activation_in(const std::string& kind, std::string_view set) {
  Activation activation(kind);
  if (set == "default") return activation;
  const std::vector<std::string>& names = parameters_by_kind.at(kind);
  const std::vector<std::string_view> words = parameter_words(set, names.size() > 1);
  if (words.size() != names.size()) {
    const std::string_view form = kind == "ramp" ? "<low,high> from to" : kind == "step" ? "<low,high>" : "a slope";
    fail("{} takes {}, or default, not {}", kind, form, quote(set));
  }
  for (std::size_t i = 0; i < names.size(); ++i) activation.parameters[names[i]] = number_in(words[i]);
  if (kind == "ramp" && activation["from"] >= activation["to"]) fail("a ramp's from must be below its to");
  return activation;
}

std::string parameter_set(const Activation& activation) {
  const auto names = parameters_by_kind.find(activation.kind);
  if (names == parameters_by_kind.end()) {
    fail(".ann has only sigmoid, tanh, step and ramp neurons, and no {}; .json has all", activation.kind);
  }
  bool usual = true;
  for (const auto& [name, value] : activation.parameters) {
    if (value == Activation(activation.kind)[name]) continue;
    if (std::ranges::count(names->second, name) == 0) fail(".ann has no {} for a {}; .json has", name, activation.kind);
    usual = false;
  }
  if (usual) return "default";
  if (names->second.size() == 1) return fmt::to_string(activation["slope"]);
  const std::string range = fmt::format("<{},{}>", activation["low"], activation["high"]);
  return activation.kind == "step" ? range : fmt::format("{} {} {}", range, activation["from"], activation["to"]);
}

}  // namespace

const std::string& Line::required_value() const {
  if (!value || value->empty()) fail("it needs = and a value");
  return *value;
}

Line line_in(std::string_view text, std::size_t number) {
  const std::size_t equals = text.find('=');
  const std::string left = lower_case(text.substr(0, equals));
  const std::string keyword = left.substr(0, left.find_first_not_of("abcdefghijklmnopqrstuvwxyz_"));
  Line line{number, std::string(text), keyword, std::string(trimmed(left.substr(keyword.size())))};
  if (equals != std::string_view::npos) line.value = trimmed(text.substr(equals + 1));
  return line;
}

std::vector<Line> read_lines(InputFile& file) {
  const std::string all = file.text();
  std::vector<Line> lines;
  for (const auto [number, whole] : lines_of(all)) {
    if (whole.starts_with(version_comment) && to_count(whole.substr(version_comment.size())) > version) {
      file.fail(number, fmt::format("{} is from a later fascicle; this one reads version {}", quote(whole), version));
    }
    const std::string_view text = trimmed(whole.substr(0, whole.find('#')));
    if (!text.empty()) lines.push_back(line_in(text, number));
  }
  return lines;
}

void on_line(const InputFile& file, const Line& line, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    file.fail(line.number, fmt::format("{}: {}", quote(line.text), error.what()));
  }
}

float number_in(std::string_view text) {
  if (const auto value = to_number(text)) return *value;
  fail("expected a finite 32-bit number, but found {}", quote(text));
}

std::size_t neuron_in(std::string_view text, std::size_t neurons) {
  const auto number = to_count(trimmed(text));
  if (!number) fail("expected a neuron's number, but found {}", quote(text));
  if (*number == 0 || *number > neurons) fail("there is no neuron {}; they go from 1 to {}", *number, neurons);
  return *number;
}

std::array<std::size_t, 2> link_in(std::string_view text, std::size_t neurons) {
  const std::vector<std::string_view> ends = split_at(text, ',');
  if (ends.size() != 2) fail("a link is its two neurons with a comma between, as in w1,3");
  return {neuron_in(ends[0], neurons), neuron_in(ends[1], neurons)};
}

std::vector<Activation> activations_in(std::string_view text) {
  const std::string lower = lower_case(text);
  const std::vector<std::string_view> parts = split_at(lower, ';');
  if (parts.size() > 2) fail("there may be only one ; between the kinds and their parameters");
  const std::vector<std::string_view> kinds = split_at(parts[0], 'x');
  for (const std::string_view kind : kinds) {
    if (parameters_by_kind.contains(std::string(kind))) continue;
    fail("expected sigmoid, tanh, step or ramp, or several joined by x, but found {}", quote(parts[0]));
  }
  const bool usual = parts.size() == 1 || parts[1].empty() || parts[1] == "default";
  const auto sets = usual ? std::vector<std::string_view>(kinds.size(), "default") : split_at(parts[1], 'x');
  if (sets.size() != kinds.size()) {
    fail("got {} for {}; give one for each, which may be default", counted(sets.size(), "parameter set"),
         counted(kinds.size(), "kind"));
  }
  std::vector<Activation> activations;
  for (std::size_t i = 0; i < kinds.size(); ++i) activations.push_back(activation_in(std::string(kinds[i]), sets[i]));
  return activations;
}

std::string to_text(const std::vector<Activation>& activations) {
  std::vector<std::string> kinds;
  std::vector<std::string> sets;
  for (const Activation& activation : activations) {
    kinds.push_back(activation.kind);
    sets.push_back(parameter_set(activation));
  }
  if (std::ranges::count(sets, "default") == std::ssize(sets)) return fmt::to_string(fmt::join(kinds, " x "));
  return fmt::format("{} ; {}", fmt::join(kinds, " x "), fmt::join(sets, " x "));
}

std::vector<std::size_t> first_numbers(const Network& network) {
  std::vector<std::size_t> firsts{1};
  for (const Neurons& group : network.neurons) firsts.push_back(firsts.back() + group.size);
  return firsts;
}

std::size_t group_of(const std::vector<std::size_t>& firsts, std::size_t neuron) {
  return std::ranges::upper_bound(firsts, neuron) - firsts.begin() - 1;
}

}  // namespace fascicle::formats::ann
