// What we keep in an ONNX file's metadata: the version of our conventions, and the names of the columns and classes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "fascicle/network.hpp"

namespace fascicle::formats::onnx {

using Metadata = std::map<std::string, std::string>;

/// In a graph that encodes a table's cells, the value that holds the network's inputs.
inline constexpr const char* encoded_name = "encoded";

[[nodiscard]] Metadata metadata_of(const Network& network);
/// Throws if a later release wrote the file.
void check_version(const Metadata& metadata);
/// The number of inputs that the stored encoding makes, or 0 if there is none.
[[nodiscard]] std::size_t encoded_count(const Metadata& metadata);
/// These leave out names that do not fit the network, since other programs may have changed its graph.
void read_columns(const Metadata& metadata, Network& network);
void set_classes(std::vector<std::string> classes, Network& network);

}  // namespace fascicle::formats::onnx
