// Faults in the words of `.ann`, which files of faults and JSON have too.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>
#include <tuple>

#include "engine/network/faults.hpp"
#include "engine/network/resolved_network.hpp"
#include "engine/runtime/fail.hpp"
#include "formats/io/text.hpp"
#include "formats/models/ann.hpp"

namespace fascicle::formats::ann {
namespace {

using engine::fail;

// A flipped bit can leave a weight at any float.
float stuck_value_in(std::string_view text) {
  const std::optional<double> value = to_double(text);
  return value && !std::isfinite(*value) ? float(*value) : number_in(text);
}

// The "[1]" of "w1,3[1]".
std::size_t selected_weight_in(std::string_view text) {
  const auto number = text.ends_with(']') ? to_count(trimmed(text.substr(1, text.size() - 2))) : std::nullopt;
  if (!number) fail("expected the number of a weight in brackets, as in w1,3[0], but found {}", quote(text));
  return *number;
}

struct FaultLine {
  Fault fault;
  std::size_t line = 0;
};

std::vector<FaultLine> added_with_delay(const Network& network, std::vector<FaultLine> faults) {
  const Network grown = engine::with_added_links(network);
  std::set<std::tuple<std::string, std::string, std::array<std::uint32_t, 2>>> delayed;
  for (const Links& entry : std::span(grown.links).subspan(network.links.size())) {
    if (entry.delay == 0) continue;
    for (const auto& pair : entry.pairs.value()) delayed.emplace(entry.from, entry.to, pair);
  }
  const engine::ResolvedNetwork resolved(network);
  std::erase_if(faults, [&](const FaultLine& one) {
    if (one.fault.kind != Fault::Kind::add) return true;
    const auto [from, i] = resolved.numbered(one.fault.source);
    const auto [to, j] = resolved.numbered(one.fault.neuron);
    return !delayed.contains(
        {network.neurons[from].name, network.neurons[to].name, {std::uint32_t(i), std::uint32_t(j)}});
  });
  return faults;
}

}  // namespace

bool is_fault(const Line& line) { return std::ranges::count(fault_keywords, line.keyword) > 0; }

Fault fault_in(const Line& line, std::size_t neurons) {
  using enum Fault::Kind;
  const auto* const keyword = std::ranges::find(fault_keywords, line.keyword);
  if (keyword == fault_keywords.end()) fail("a fault begins with one of {}", fmt::join(fault_keywords, ", "));
  Fault fault{.kind = Fault::Kind(keyword - fault_keywords.begin())};
  const bool may_be_neuron = fault.kind == stuck || fault.kind == remove;
  if (line.subject.starts_with('w')) {
    const std::string_view link = std::string_view(line.subject).substr(1);
    const std::size_t bracket = link.find('[');
    const auto [source, target] = link_in(link.substr(0, bracket), neurons);
    if (bracket != std::string_view::npos) fault.weight = selected_weight_in(link.substr(bracket));
    fault.source = source;
    fault.neuron = target;
  } else if (may_be_neuron && line.subject.starts_with('n')) {
    fault.neuron = neuron_in(line.subject.substr(1), neurons);
  } else {
    fail("{} takes {}a link such as w1,3", line.keyword, may_be_neuron ? "a neuron such as n4, or " : "");
  }
  if (fault.kind == remove && line.value) fail("remove takes no value; stuck does");
  if (fault.kind == stuck) {
    fault.value = stuck_value_in(line.required_value());
  } else if (line.value || fault.kind == noise) {
    fault.value = number_in(line.required_value());
  }
  return fault;
}

// A check walks the whole network, so this bisects rather than take the faults one by one.
std::optional<WrongFault> first_wrong_fault(const Network& network, std::size_t latest) {
  const auto refusal_without = [&](std::size_t dropped) -> std::optional<std::string> {
    Network part = network;
    part.faults.resize(part.faults.size() - dropped);
    try {
      std::ignore = engine::with_added_links(std::move(part));
    } catch (const Error& error) {
      return error.what();
    }
    return std::nullopt;
  };
  const std::optional<std::string> reason = latest > 0 ? refusal_without(0) : std::nullopt;
  if (!reason) return std::nullopt;
  const auto indices = std::views::iota(std::size_t{0}, latest);
  const auto is_right = [&](std::size_t index) { return !refusal_without(latest - 1 - index); };
  return WrongFault{*std::ranges::partition_point(indices, is_right), *reason};
}

void add_faults(const InputFile& file, const std::vector<Line>& lines, std::size_t neurons, Model& model) {
  std::vector<FaultLine> faults;
  Network damaged = model.network;
  for (const Line& line : lines) {
    if (!is_fault(line)) continue;
    on_line(file, line, [&] {
      faults.push_back({fault_in(line, neurons), line.number});
      damaged.faults.push_back(faults.back().fault);
    });
  }
  if (const auto wrong = first_wrong_fault(damaged, faults.size())) file.fail(faults[wrong->index].line, wrong->reason);
  const std::vector<FaultLine> delayed = added_with_delay(damaged, faults);
  model.network = std::move(damaged);
  if (delayed.empty()) return;
  model.remarks.push_back(
      fmt::format("{}, line {}: w{},{} leads into the same or an earlier layer{}, so it has delay 1, and the rows are "
                  "now time steps",
                  file.name(), delayed[0].line, delayed[0].fault.source, delayed[0].fault.neuron,
                  delayed.size() > 1 ? fmt::format(" (like {} more)", delayed.size() - 1) : ""));
}

}  // namespace fascicle::formats::ann

void fascicle::read_faults(const std::filesystem::path& file, Model& model) {
  namespace ann = formats::ann;
  formats::InputFile input(file);
  const std::vector<ann::Line> lines = ann::read_lines(input);
  if (const auto other = std::ranges::find_if_not(lines, ann::is_fault); other != lines.end()) {
    input.fail(other->number,
               formats::quote(other->text) + ": a file of faults has only stuck, remove, add, flip and noise lines");
  }
  ann::add_faults(input, lines, ann::first_numbers(model.network).back() - 1, model);
}
