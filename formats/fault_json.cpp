#include "formats/fault_json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdint>
#include <span>

#include "fascicle/error.hpp"
#include "formats/network_json_fields.hpp"

namespace fascicle::formats {
namespace {

/// In the order of Fault::Kind.
constexpr std::array<std::string_view, 5> fault_kind_names{"stuck", "remove", "add", "flip", "noise"};

// A row is the kind, the neuron, the source, the instance, whether there is a value, and that value's bits.
constexpr std::size_t fault_row_width = 6;
constexpr std::uint32_t every_instance = UINT32_MAX;

Fault fault_in_words(Json words) {
  const auto refuse = [&] {
    words.fail(
        fmt::format("expected a fault such as remove n5 or stuck w1,3 = 0.2, but found {}", quote(words.text())));
  };
  const std::string text = squeezed(words.text());
  const auto* const kind = std::ranges::find_if(fault_kind_names, [&](auto name) { return text.starts_with(name); });
  if (kind == fault_kind_names.end()) refuse();
  const std::vector<std::string_view> sides = split_at(std::string_view(text).substr(kind->size()), '=');
  const bool link = sides[0].starts_with('w');
  if (sides.size() > 2 || (!link && !sides[0].starts_with('n'))) refuse();
  const std::vector<std::string_view> ends = split_at(sides[0].substr(1), ',');
  Fault fault{Fault::Kind(kind - fault_kind_names.begin()), to_count(ends.back()).value_or(0),
              link ? to_count(ends[0]).value_or(0) : 0};
  if (ends.size() != (link ? 2U : 1U) || fault.neuron == 0 || (link && fault.source == 0)) refuse();
  if (sides.size() == 1) return fault;
  // A flipped bit can leave a weight at any float.
  const char* const end = sides[1].data() + sides[1].size();
  const auto [last, error] = std::from_chars(sides[1].data(), end, fault.value.emplace());
  if (error != std::errc() || last != end || fault.kind == Fault::Kind::remove) refuse();
  return fault;
}

}  // namespace

Fault fault_from_json(Json value) {
  if (!value.is_object()) return fault_in_words(value);
  Fault fault;
  if (const auto words = value.find("fault")) {
    value.allow_keys({"fault", "instance"});
    fault = fault_in_words(*words);
  } else {
    value.allow_keys({"fault", "kind", "neuron", "source", "value", "instance"});
    take_name(value, "kind", fault.kind, fault_kind_names);
    fault.neuron = value["neuron"].count();
    take(value, "source", fault.source, &Json::count);
    take(value, "value", fault.value, &Json::number);
  }
  take(value, "instance", fault.instance, &Json::count);
  return fault;
}

std::string fault_to_json(const Fault& fault) {
  const std::string words = to_json(to_string(fault));
  return fault.instance ? fmt::format(R"({{"fault": {}, "instance": {}}})", words, *fault.instance) : words;
}

std::vector<Fault> faults_from_tensor(const Tensor& rows, Json where) {
  if (rows.shape != std::vector{rows.integers.size() / fault_row_width, fault_row_width}) {
    where.fail(fmt::format("faults are rows of {} integers", fault_row_width));
  }
  std::vector<Fault> faults;
  for (std::span row(rows.integers); !row.empty(); row = row.subspan(fault_row_width)) {
    if (row[0] >= fault_kind_names.size()) where.fail(fmt::format("there is no kind of fault {}", row[0]));
    Fault& fault = faults.emplace_back(Fault{Fault::Kind(row[0]), row[1], row[2]});
    if (row[3] != every_instance) fault.instance = row[3];
    if (row[4] != 0) fault.value = std::bit_cast<float>(row[5]);
  }
  return faults;
}

Tensor faults_to_tensor(const std::vector<Fault>& faults) {
  const auto word = [](std::size_t number) {
    if (number > INT32_MAX)
      throw Error(fmt::format("a fault names the neuron or instance {}, which no batch has", number));
    return std::uint32_t(number);
  };
  Tensor rows{.shape = {faults.size(), fault_row_width}};
  for (const Fault& fault : faults) {
    rows.integers.insert(rows.integers.end(),
                         {std::uint32_t(fault.kind), word(fault.neuron), word(fault.source),
                          fault.instance ? word(*fault.instance) : every_instance, fault.value ? 1U : 0U,
                          std::bit_cast<std::uint32_t>(fault.value.value_or(0))});
  }
  return rows;
}

}  // namespace fascicle::formats
