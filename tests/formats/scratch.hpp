#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "fascicle/fascicle.hpp"

namespace fascicle::test {

/// Runs a test in an empty folder of its own.
class InScratchFolder : public testing::Test {
 protected:
  InScratchFolder();
  ~InScratchFolder() override;

 private:
  std::filesystem::path before_;
  std::filesystem::path folder_;
};

/// Returns the name.
std::string write_file(const std::string& name, std::string_view bytes);
[[nodiscard]] std::string read_file(const std::filesystem::path& path);
[[nodiscard]] std::vector<std::string> files_here();

/// Every number of a table.
[[nodiscard]] Data all_numbers(const std::filesystem::path& path);
[[nodiscard]] std::vector<float> run_on_cpu(Model model, View inputs);
[[nodiscard]] std::string replaced(std::string text, std::string_view old_part, std::string_view new_part);

/// The folder of published cases and data sets; empty if FASCICLE_TEST_DATA does not name it.
[[nodiscard]] std::filesystem::path test_data();

}  // namespace fascicle::test

#define FASCICLE_NEEDS_TEST_DATA() \
  if (fascicle::test::test_data().empty()) GTEST_SKIP() << "FASCICLE_TEST_DATA is not set"
