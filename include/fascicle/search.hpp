#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fascicle/batch.hpp"
#include "fascicle/train.hpp"

namespace fascicle {

enum class Direction : std::uint8_t { minimize, maximize };

/// es, pso, cma, sep-cma and ga, with their settings. The first two run on the batch's device, and the others on the
/// host.
[[nodiscard]] std::vector<TrainerInfo> searches();

struct SearchOptions {
  std::string trainer = "es";
  std::map<std::string, double> settings{};    ///< by the names that `searches()` gives
  std::optional<std::array<float, 2>> init{};  ///< as in TrainOptions
  std::optional<std::uint64_t> seed{};         ///< by default the batch's
  /// The lowest and the highest values of the candidates' parameters. Each is empty, one for all, or one for each.
  std::array<std::vector<float>, 2> bounds{};
};

/// Ask and tell: a search for the parameters that are best by any measure of the caller's.
class Search {
 public:
  /// The batch's instances are the candidates. The best of them is the first centre, or pso's first particle, whose
  /// others start within `init`. For ga they all are the first parents. The batch must outlive it.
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
  /// What the candidates are drawn around, which under a noisy fitness is better than `best`. For pso it is the swarm's
  /// best, and for ga the last generation's.
  [[nodiscard]] std::vector<float> centre() const;
  [[nodiscard]] std::size_t generations() const;

  /// Each parameter's standard deviation around the centre, or for ga that of a mutation. pso has none.
  [[nodiscard]] std::vector<float> deviation() const;
  /// Takes one for all parameters or one for each, from the next generation on.
  void set_deviation(std::span<const float> deviation);

  /// All that a search with the same candidates and options needs to go on to the same bits. `save` writes that with
  /// the centre as a `.safetensors` model.
  [[nodiscard]] TrainerState state() const;
  void restore(const TrainerState& state);
  void save(const std::filesystem::path& file) const;
  void restore(const std::filesystem::path& file);

 private:
  /// The network with only the faults that all candidates have.
  [[nodiscard]] const Network& centre_network() const;

  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace fascicle
