// Trains an ensemble on XOR, saves it, loads it and runs it. Fails unless the best instance has learnt it.
#include <cmath>
#include <cstdio>
#include <fascicle/fascicle.hpp>
#include <vector>

int main() try {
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
} catch (const std::exception& error) {
  std::fprintf(stderr, "consumer: %s\n", error.what());
  return 1;
}
