// What `bench` prints and writes.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "cli/arguments.hpp"
#include "cli/bench/bench_timing.hpp"
#include "cli/report.hpp"

namespace fascicle::cli {

/// One network at one number of instances.
struct BenchRow {
  std::string model;
  std::size_t instances;
  PlanSummary plan;
  Times times;
};

/// As a table with notes, or as JSON. All rows made the same kind of `call`.
void print_bench(const Arguments& arguments, const std::vector<BenchRow>& rows, const Call& call);
void write_bench_report(const Report& report, const Arguments& arguments, const std::vector<BenchRow>& rows);

}  // namespace fascicle::cli
