// A user's program, which scripts/release-check runs beside the files that it reads.
#include <cmath>
#include <cstdio>
#include <fascicle/fascicle.hpp>
#include <vector>

namespace {

void train_an_ensemble() {
  const std::vector<float> x{0, 0, 0, 1, 1, 0, 1, 1}, t{0, 1, 1, 0};
  fascicle::Batch batch(fascicle::mlp({2, 4, 1}), {.instances = 256});
  fascicle::train(batch, x, t, {.trainer = "rprop", .epochs = 200});
  batch.save("xor.safetensors");

  fascicle::Batch same = fascicle::load("xor.safetensors");
  const std::vector<float> outputs = same.run(x);
  for (std::size_t i = 0; i < t.size(); ++i) {
    const float output = outputs.at(same.best() * t.size() + i);
    if (!(std::abs(output - t[i]) < 0.1F)) throw fascicle::Error("XOR was not learnt");
  }
  std::printf("C++ learnt XOR on %s\n", same.path().device.c_str());
}

void fit_a_table() {
  fascicle::DataReader reader("flowers.csv");
  const fascicle::Data data = reader.read();
  const double accuracy = fascicle::fit(data, reader.info().columns).accuracy.value_or(0);
  if (!(accuracy > 0.9)) throw fascicle::Error("the table was not fitted");
  std::printf("C++ fitted a table to an accuracy of %.3f\n", accuracy);
}

void evolve_a_controller() {
  fascicle::Batch batch(fascicle::mlp({4, 8, 2}, {.activation = {{"tanh"}}}), {.instances = 64});
  const float mean_return = fascicle::evolve(batch, fascicle::Environment("cartpole"), {.goal = 475}).mean_return;
  if (!(mean_return > 400)) throw fascicle::Error("the pole was not balanced");
  std::printf("C++ evolved a controller with a mean return of %.0f\n", mean_return);
}

void import_an_onnx_file() {
  const std::vector<float> x{11, 0.25F};
  const float output = fascicle::load("model-1.onnx").run(x).at(0);
  if (!(std::abs(output - 0.7443047F) < 1e-5F)) throw fascicle::Error("the output is not that of ONNX Runtime");
  std::printf("C++ ran an ONNX file\n");
}

}  // namespace

int main() try {
  train_an_ensemble();
  fit_a_table();
  evolve_a_controller();
  import_an_onnx_file();
} catch (const std::exception& error) {
  std::fprintf(stderr, "consumer: %s\n", error.what());
  return 1;
}
