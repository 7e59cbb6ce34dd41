#pragma once

#include <string>
#include <vector>

#include "fascicle/network.hpp"
#include "formats/io/json.hpp"
#include "formats/models/network_json.hpp"

namespace fascicle::formats {

/// Its words, or an object with those under "fault" or with the members of a Fault.
[[nodiscard]] Fault fault_from_json(Json value, std::size_t neurons);
[[nodiscard]] std::string fault_to_json(const Fault& fault);

/// `where` refers to the tensor, for errors.
[[nodiscard]] std::vector<Fault> faults_from_tensor(const Tensor& rows, Json where);
[[nodiscard]] Tensor faults_to_tensor(const std::vector<Fault>& faults);

}  // namespace fascicle::formats
