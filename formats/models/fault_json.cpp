#include "formats/models/fault_json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "fascicle/error.hpp"
#include "formats/models/ann.hpp"
#include "formats/models/network_json_fields.hpp"

namespace fascicle::formats {
namespace {

// A row is the kind, the neuron, the source, the instance, whether there is a value, and that value's bits. If any
// fault selects a weight, all rows have a seventh column for that.
constexpr std::size_t fault_row_width = 6;
constexpr std::uint32_t every_one = UINT32_MAX;  // in place of an instance or a weight

Fault fault_in_words(Json words, std::size_t neurons) {
  const std::string& text = words.text();
  try {
    return ann::fault_in(ann::line_in(trimmed(text)), neurons);
  } catch (const Error& error) {
    words.fail(fmt::format("{}: {}", quote(text), error.what()));
  }
}

}  // namespace

Fault fault_from_json(Json value, std::size_t neurons) {
  if (!value.is_object()) return fault_in_words(value, neurons);
  Fault fault;
  if (const auto words = value.find("fault")) {
    value.allow_keys({"fault", "instance"});
    fault = fault_in_words(*words, neurons);
  } else {
    value.allow_keys({"fault", "kind", "neuron", "source", "value", "instance", "weight"});
    take_name(value, "kind", fault.kind, ann::fault_keywords);
    fault.neuron = value["neuron"].count();
    take(value, "source", fault.source, &Json::count);
    take(value, "weight", fault.weight, &Json::count);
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
  const bool has_weights = rows.shape.size() == 2 && rows.shape[1] == fault_row_width + 1;
  const std::size_t width = fault_row_width + (has_weights ? 1 : 0);
  if (rows.shape != std::vector{rows.integers.size() / width, width}) {
    where.fail(fmt::format("faults are rows of {} or {} integers", fault_row_width, fault_row_width + 1));
  }
  std::vector<Fault> faults;
  for (std::span row(rows.integers); !row.empty(); row = row.subspan(width)) {
    if (row[0] >= ann::fault_keywords.size()) where.fail(fmt::format("there is no kind of fault {}", row[0]));
    Fault& fault = faults.emplace_back(Fault{Fault::Kind(row[0]), row[1], row[2]});
    if (row[3] != every_one) fault.instance = row[3];
    if (row[4] != 0) fault.value = std::bit_cast<float>(row[5]);
    if (has_weights && row[6] != every_one) fault.weight = row[6];
  }
  return faults;
}

Tensor faults_to_tensor(const std::vector<Fault>& faults) {
  const auto word = [](std::size_t number) {
    if (number > INT32_MAX)
      throw Error(fmt::format("a fault names the neuron, instance or weight {}, which no batch has", number));
    return std::uint32_t(number);
  };
  const bool has_weights = std::ranges::any_of(faults, [](const Fault& fault) { return fault.weight.has_value(); });
  Tensor rows{.shape = {faults.size(), fault_row_width + (has_weights ? 1 : 0)}};
  for (const Fault& fault : faults) {
    rows.integers.insert(rows.integers.end(),
                         {std::uint32_t(fault.kind), word(fault.neuron), word(fault.source),
                          fault.instance ? word(*fault.instance) : every_one, fault.value ? 1U : 0U,
                          std::bit_cast<std::uint32_t>(fault.value.value_or(0))});
    if (has_weights) rows.integers.push_back(fault.weight ? word(*fault.weight) : every_one);
  }
  return rows;
}

}  // namespace fascicle::formats
