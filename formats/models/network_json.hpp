#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "fascicle/network.hpp"
#include "formats/io/json.hpp"

namespace fascicle::formats {

/// Rows of floats or of integers.
struct Tensor {
  std::vector<std::size_t> shape;
  std::vector<float> floats{};
  std::vector<std::uint32_t> integers{};
};
using Tensors = std::map<std::string, Tensor>;

/// The newest version of the JSON network and of the safetensors model. This build reads all from 1 on.
inline constexpr std::size_t newest_version = 2;
inline constexpr std::size_t longest_inline_list = 256;
// Each in the order of its enumeration.
inline constexpr std::array<std::string_view, 6> gather_names{"sum", "product", "min", "max", "distance", "probor"};
inline constexpr std::array<std::string_view, 2> combine_names{"product", "min"};
inline constexpr std::array<std::string_view, 9> pool_names{"none",     "max", "mean", "winner", "centroid",
                                                            "bisector", "som", "mom",  "lom"};

/// Returns the oldest version that can hold the network, so that older builds read all that they can run.
[[nodiscard]] std::size_t version_for(const Network& network);

/// Where a long list is `{"tensor": NAME}`, it is taken from `tensors`.
[[nodiscard]] Network network_from_json(Json root, const Tensors& tensors = {});
/// Given `tensors`, this moves the long lists there and leaves out the weights and biases.
[[nodiscard]] std::string network_to_json(const Network& network, Tensors* tensors = nullptr);

}  // namespace fascicle::formats
