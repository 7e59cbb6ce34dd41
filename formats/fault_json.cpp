#include "formats/fault_json.hpp"

#include <fmt/format.h>

#include <bit>
#include <cstdint>
#include <span>

#include "fascicle/error.hpp"
#include "formats/ann.hpp"
#include "formats/network_json_fields.hpp"

namespace fascicle::formats {
namespace {

// A row is the kind, the neuron, the source, the instance, whether there is a value, and that value's bits.
constexpr std::size_t fault_row_width = 6;
constexpr std::uint32_t every_instance = UINT32_MAX;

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
    value.allow_keys({"fault", "kind", "neuron", "source", "value", "instance"});
    take_name(value, "kind", fault.kind, ann::fault_keywords);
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
    if (row[0] >= ann::fault_keywords.size()) where.fail(fmt::format("there is no kind of fault {}", row[0]));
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
