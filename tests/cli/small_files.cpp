#include "tests/cli/small_files.hpp"

#include <fmt/format.h>

#include <random>

#include "formats/io/output_file.hpp"
#include "tests/formats/scratch.hpp"
#include "tests/support/job_logs.hpp"

namespace fascicle::test {

std::string idx_bytes(const std::vector<std::size_t>& sizes, const std::string& values) {
  std::string bytes{0, 0, 8, char(sizes.size())};
  for (const std::size_t size : sizes) bytes += {0, 0, char(size >> 8U), char(size)};
  return bytes + values;
}

void write_strokes(const std::string& part, std::size_t count, Extent grid) {
  std::mt19937 random(count);
  std::string pixels;
  std::string labels;
  for (std::size_t i = 0; i < count; ++i) {
    std::string image(grid[0] * grid[1], 0);
    for (char& pixel : image) pixel = char(random() % 60);
    const Extent start{random() % (grid[0] - 5), random() % (grid[1] - 5)};
    for (std::size_t k = 0; k < 6; ++k) {
      image[(start[0] + (i % 3 == 0 ? 0 : k)) * grid[1] + start[1] + (i % 3 == 1 ? 0 : k)] = char(255);
    }
    pixels += image;
    labels += std::array<char, 3>{3, 7, 10}.at(i % 3);
  }
  write_file(part + "-images-idx3-ubyte", idx_bytes({count, grid[0], grid[1]}, pixels));
  write_file(part + "-labels-idx1-ubyte", idx_bytes({count}, labels));
}

void write_example_files() {
  std::string flowers = "length,width,kind\n";
  for (int i = 0; i < 60; ++i)
    flowers +=
        fmt::format("{},{},{}\n", 10 + i % 3 * 10 + i % 7, 5 + i % 11, std::array{"iris", "lily", "rose"}.at(i % 3));
  write_file("flowers.csv", flowers);
  write_file("held-out.csv", "length,width,kind\n12,9,iris\n33,6,rose\n");
  write_file("new.csv", "length,width\n21,7\n");
  formats::OutputFile log("cluster.swf.gz");
  log.write(swf_text(random_jobs(300, 1)));
  log.commit();
  std::filesystem::create_directory("mnist");
  write_strokes("mnist/train", 12, {8, 8});
  write_strokes("mnist/t10k", 6, {8, 8});
}

}  // namespace fascicle::test
