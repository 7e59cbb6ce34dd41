// Files for the program to read.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "fascicle/window.hpp"

namespace fascicle::test {

[[nodiscard]] std::string idx_bytes(const std::vector<std::size_t>& sizes, const std::string& values);

/// IDX images and labels, of noise with a stroke somewhere: across (label 3), down (7) or slanting (10).
void write_strokes(const std::string& part, std::size_t count, Extent grid);

/// Those that the examples of --help read: flowers.csv, held-out.csv, new.csv, cluster.swf.gz and mnist/.
void write_example_files();

}  // namespace fascicle::test
