#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <span>
#include <vector>

#include "engine/reference/reference.hpp"
#include "fascicle/fascicle.hpp"
#include "tests/support/paths.hpp"

namespace fascicle::test {

/// Sizes left at 0 are the path's.
struct Job {
  std::size_t instances = 0;
  std::size_t samples = 0;
  bool own_data = false;   ///< each instance has its own inputs and targets
  bool on_device = false;  ///< the arrays are the device's, not the host's
  bool shared_weights = false;
  bool no_targets = false;
  std::uint64_t seed = 1;
};

/// A batch with random weights, and the reference that shadows it. Each `expect_` makes one call on fresh random data,
/// and checks its results and the path that it took.
class Trial {
 public:
  Trial(TestPath path, Network network, const Job& job = {});

  void expect_run();
  void expect_step();
  void expect_state();
  void expect_loss();
  void expect_gradient(Loss loss = Loss::mse);

  [[nodiscard]] Batch& batch() { return batch_; }
  /// The reference's, for a test that changes the batch's.
  [[nodiscard]] std::vector<double>& state(std::size_t instance);

 private:
  /// Random rows, shared or for each instance.
  struct Data {
    std::vector<float> values;
    Shape shape;
    [[nodiscard]] std::span<const float> of(std::size_t instance) const;
  };

  [[nodiscard]] Data draw(Shape shape, float low = -1);
  [[nodiscard]] Data draw_samples(std::size_t columns, float low = -1);
  [[nodiscard]] Data draw_targets(float low = -1);
  [[nodiscard]] View placed(const Data& data);
  template <typename Call>
  [[nodiscard]] std::vector<float> written_by(Shape shape, Call call);
  [[nodiscard]] std::vector<double> parameters(std::size_t instance) const;
  /// It draws the random numbers that this instance did in the last call.
  [[nodiscard]] const Reference& reference_for(std::size_t instance);
  void expect_outputs(const Data& inputs, const std::vector<float>& outputs);

  TestPath path_;
  Network network_;
  Job job_;
  std::vector<float> parameters_;
  Batch batch_;
  Reference reference_;
  int calls_ = 0;
  std::map<std::size_t, std::vector<double>> states_;
  std::list<Array> arrays_;
};

}  // namespace fascicle::test
