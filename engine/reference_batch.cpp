#include <algorithm>

#include "engine/batch_impl.hpp"
#include "engine/fail.hpp"
#include "engine/reference.hpp"

namespace fascicle::engine {
namespace {

void require_host(const View& array) {
  if (array.memory != Memory::host) fail("the reference takes only arrays on the host");
}

std::span<const float> part_of(const View& array, Rows rows, const Batch& batch, std::size_t instance) {
  require_host(array);
  const std::size_t size = array.shape.count() / (rows.own ? batch.instances() : 1);
  return {array.data + (rows.own ? instance * size : 0), size};
}

template <typename To, typename From>
std::vector<To> as(const std::vector<From>& values) {
  return {values.begin(), values.end()};
}

}  // namespace

void run_reference(Batch& batch, const View& inputs, Rows rows, const MutableView& outputs) {
  require_host(outputs);
  const Reference reference(batch.network());
  for (std::size_t i = 0; i < batch.instances(); ++i) {
    std::vector<double> state = as<double>(batch.state(i));
    const std::vector<double> result =
        reference.run(as<double>(batch.parameters(i)), part_of(inputs, rows, batch, i), state);
    std::ranges::copy(as<float>(result), outputs.data + i * result.size());
    batch.set_state(i, as<float>(state));
  }
}

void reference_loss(const Batch& batch, const View& inputs, const View& targets, const Samples& samples,
                    const MutableView& errors) {
  require_host(errors);
  const Reference reference(batch.network());
  for (std::size_t i = 0; i < batch.instances(); ++i) {
    errors.data[i] =
        static_cast<float>(reference.mse(as<double>(batch.parameters(i)), part_of(inputs, samples.inputs, batch, i),
                                         part_of(targets, samples.targets, batch, i)));
  }
}

std::vector<float> reference_gradient(const Batch& batch, const View& inputs, const View& targets,
                                      const Samples& samples, Loss loss) {
  const Reference reference(batch.network());
  std::vector<double> rows;
  for (std::size_t i = 0; i < batch.instances(); ++i) {
    const std::vector<double> row =
        reference.gradient(as<double>(batch.parameters(i)), part_of(inputs, samples.inputs, batch, i),
                           part_of(targets, samples.targets, batch, i), loss);
    rows.insert(rows.end(), row.begin(), row.end());
  }
  return as<float>(rows);
}

}  // namespace fascicle::engine
