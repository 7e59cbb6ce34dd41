#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fascicle/batch.hpp"

namespace fascicle {

enum class Direction : std::uint8_t { minimize, maximize };

struct SearchOptions {
  std::string trainer = "es";                  ///< or pso
  std::map<std::string, double> settings{};    ///< by the names that `trainers()` gives
  std::optional<std::array<float, 2>> init{};  ///< as in TrainOptions
};

/// Ask and tell: a search for the parameters that are best by any measure of the caller's.
class Search {
 public:
  /// The batch's instances are the candidates. The best of them is es's first centre, or pso's first particle, whose
  /// others start within `init`. The batch must outlive it.
  Search(Batch& batch, Direction direction, const SearchOptions& options = {});
  /// With no network: `candidates.instances` vectors of so many numbers. The best is `candidates.parameters`, or 0.
  Search(std::size_t parameters, const BatchOptions& candidates, Direction direction,
         const SearchOptions& options = {});
  Search(Search&&) noexcept;
  Search& operator=(Search&&) noexcept;
  ~Search();

  /// Puts this generation's candidates in the batch, and gives that: run it, or read its parameters. A new generation
  /// starts from zero state. Until its weights are set or trained otherwise, the batch saves `best()` as its best.
  Batch& ask();
  /// Takes a fitness for each candidate that `ask` gave. A NaN counts as the worst. With an array on the batch's
  /// device it does not wait; the functions below do, when they are next called.
  void tell(View fitness);
  /// Likewise for float64 values on the host, which are ranked without rounding. From the first one that float32 cannot
  /// hold, the search orders all its fitnesses on the host.
  void tell(std::span<const double> fitness);

  /// The best candidate so far, and its fitness. Before there is one, where the search began, and NaN.
  [[nodiscard]] const std::vector<float>& best() const;
  [[nodiscard]] float best_fitness() const;
  /// As it was told, where `best_fitness` rounds it to float32.
  [[nodiscard]] double exact_best_fitness() const;
  /// What es draws its candidates around, which under a noisy fitness is better than `best`. For pso, the swarm's best.
  [[nodiscard]] std::vector<float> centre() const;
  [[nodiscard]] std::size_t generations() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fascicle
