#include "tests/support/trial.hpp"

#include <algorithm>

#include "tests/support/compare.hpp"
#include "tests/support/random_graphs.hpp"

namespace fascicle::test {
namespace {

Job sized_for(const TestPath& path, const Network& network, Job job) {
  if (job.instances == 0) job.instances = path.instances();
  if (job.samples == 0) job.samples = Reference(network).state_size() > 0 ? 5 : path.samples();
  return job;
}

}  // namespace

Trial::Trial(TestPath path, Network network, const Job& job)
    : path_(std::move(path)),
      network_(std::move(network)),
      job_(sized_for(path_, network_, job)),
      parameters_(random_parameters(network_, job_.shared_weights ? 1 : job_.instances, job_.seed)),
      batch_(path_.batch(
          network_, {.instances = job_.instances, .shared_weights = job_.shared_weights, .parameters = parameters_})),
      reference_(network_) {}

std::span<const float> Trial::Data::of(std::size_t instance) const {
  return shape.rank() == 3 ? row(values, instance, shape[0]) : values;
}

Trial::Data Trial::draw(Shape shape, float low) { return {uniform(shape.count(), job_.seed += 1000, low), shape}; }

Trial::Data Trial::draw_samples(std::size_t columns, float low) {
  return draw(job_.own_data ? Shape{job_.instances, job_.samples, columns} : Shape{job_.samples, columns}, low);
}

Trial::Data Trial::draw_targets(float low) {
  return job_.no_targets ? Data{} : draw_samples(network_.output_count(), low);
}

View Trial::placed(const Data& data) {
  if (data.values.empty()) return {};
  const View host(data.values.data(), data.shape);
  return job_.on_device ? View(arrays_.emplace_back(host, path_.device)) : host;
}

template <typename Call>
std::vector<float> Trial::written_by(Shape shape, Call call) {
  ++calls_;
  constexpr float unwritten = -777;
  constexpr std::size_t guard = 64;
  std::vector<float> values(shape.count() + guard, unwritten);
  const MutableView host(values.data(), shape);
  if (job_.on_device) {
    Array array(host, path_.device);
    call(array);
    values = array.to_vector();
  } else {
    call(host);
    EXPECT_EQ(std::count(values.end() - guard, values.end(), unwritten), guard) << "wrote past the array's end";
    values.resize(shape.count());
  }
  EXPECT_EQ(std::ranges::count(values, unwritten), 0) << "left values unwritten";
  path_.expect_taken_by(batch_);
  return values;
}

std::vector<double> Trial::parameters(std::size_t instance) const {
  return widened(job_.shared_weights ? parameters_ : row(parameters_, instance, job_.instances));
}

const Reference& Trial::reference_for(std::size_t instance) {
  reference_.draw_as(static_cast<int>(instance), calls_ - 1);
  return reference_;
}

std::vector<double>& Trial::state(std::size_t instance) {
  return states_.try_emplace(instance, reference_.state_size()).first->second;
}

void Trial::expect_outputs(const Data& inputs, const std::vector<float>& outputs) {
  for (const std::size_t i : instances_to_check(job_.instances))
    ASSERT_TRUE(near(row(outputs, i, job_.instances), reference_for(i).run(parameters(i), inputs.of(i), state(i))))
        << "outputs of instance " << i;
}

void Trial::expect_run() {
  const Data inputs = draw_samples(network_.input_count());
  expect_outputs(inputs, written_by({job_.instances, job_.samples, network_.output_count()},
                                    [&](MutableView outputs) { batch_.run(placed(inputs), outputs); }));
}

void Trial::expect_step() {
  const Data inputs = draw({job_.instances, 1, network_.input_count()});
  const Data rows{inputs.values, {job_.instances, network_.input_count()}};
  expect_outputs(inputs, written_by({job_.instances, network_.output_count()},
                                    [&](MutableView outputs) { batch_.step(placed(rows), outputs); }));
}

void Trial::expect_state() {
  const std::vector<float> all = batch_.state();
  for (const std::size_t i : instances_to_check(job_.instances)) {
    ASSERT_TRUE(near(row(all, i, job_.instances), state(i))) << "state of instance " << i;
    ASSERT_TRUE(same_bits(batch_.state(i), row(all, i, job_.instances))) << "state of instance " << i;
  }
}

void Trial::expect_loss() {
  const Data inputs = draw_samples(network_.input_count());
  const Data targets = draw_targets();
  const std::vector<float> errors =
      written_by({job_.instances}, [&](MutableView out) { batch_.loss(placed(inputs), placed(targets), out); });
  for (const std::size_t i : instances_to_check(job_.instances))
    ASSERT_TRUE(
        near(row(errors, i, job_.instances), {{reference_for(i).mse(parameters(i), inputs.of(i), targets.of(i))}}))
        << "loss of instance " << i;
}

void Trial::expect_gradient(Loss loss) {
  const Data inputs = draw_samples(network_.input_count());
  const Data targets = draw_targets(0);
  const std::vector<float> gradient = batch_.gradient(placed(inputs), placed(targets), loss);
  ++calls_;
  path_.expect_gradient_taken_by(batch_);
  ASSERT_EQ(gradient.size(), job_.instances * network_.parameter_count());

  for (const std::size_t i : instances_to_check(job_.instances)) {
    ASSERT_TRUE(near_gradient(row(gradient, i, job_.instances),
                              reference_for(i).gradient(parameters(i), inputs.of(i), targets.of(i), loss)))
        << "gradient of instance " << i;
  }
}

}  // namespace fascicle::test
