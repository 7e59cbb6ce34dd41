// What the library does when it shares the machine: other threads, other processes' use of the kernel cache, and a GPU
// that is full.
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <random>
#include <set>

#include "gpu/kernel_cache.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/random_graphs.hpp"

namespace fascicle::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Every kind of call, often enough for CUDA to record and replay each. Gives all that came of them.
std::vector<float> a_days_work(const TestPath& path, std::uint64_t seed) {
  const Network network = seed % 2 == 0 ? mlp({3, 5, 2}) : elman({3, 5, 2});
  const std::vector<float> inputs = uniform(std::size_t{6} * 3, seed);
  const std::vector<float> targets = uniform(std::size_t{6} * 2, seed + 100);
  std::vector<float> results;
  const auto keep = [&](const std::vector<float>& values) {
    results.insert(results.end(), values.begin(), values.end());
  };
  for (int round = 0; round < 5; ++round) {
    Batch batch = path.batch(network, {.instances = 3, .seed = seed, .threads = 2});
    keep(train(batch, inputs, targets, {.epochs = 6, .check_every = 2}).mse);
    for (int call = 0; call < 3; ++call) keep(batch.run(inputs));
    keep(batch.parameters());
    keep(MixedBatch({network, mlp({3, 2})}, {.seed = seed, .device = path.device}).run(inputs));
  }
  if (path.device == "cuda" && !path.fused()) {  // large enough for cuBLAS, whose one handle all threads share
    Batch large = path.batch(mlp({1024, 1024}), {.seed = seed});
    const Array rows(uniform(std::size_t{1024} * 1024, seed), path.device);
    for (int call = 0; call < 20; ++call) keep(large.loss(rows, rows));
  }
  return results;
}

using SeparateThreads = OnPath;
FASCICLE_TEST_ON(SeparateThreads, every_path());

TEST_P(SeparateThreads, GiveTheBitsOfOneAfterAnother) {
  std::vector<std::future<std::vector<float>>> together;
  for (std::uint64_t seed = 0; seed < 6; ++seed)
    together.push_back(std::async(std::launch::async, a_days_work, path(), seed));
  for (const auto& thread : together) thread.wait();
  for (std::uint64_t seed = 0; seed < together.size(); ++seed)
    EXPECT_TRUE(same_bits(together[seed].get(), a_days_work(path(), seed))) << "seed " << seed;
}

using FullDevice = OnPath;
FASCICLE_TEST_ON(FullDevice, every_device());

TEST_P(FullDevice, RefusesWhatDoesNotFitAndLosesNothing) {
  if (!device()->gpu) GTEST_SKIP() << "only a GPU's memory can be filled without harm";
  const Network network = mlp({30, 30, 2});
  const std::vector<float> inputs = uniform(std::size_t{8} * 30, 1);
  const std::vector<float> targets = uniform(std::size_t{8} * 2, 2);
  Batch batch = path().batch(network, {});
  Batch twin = path().batch(network, {});
  Trainer trainer(batch, inputs, targets, {.epochs = 10});
  trainer.epoch();

  // Four of these fit, and leave room for other tests.
  const Shape piece{device()->memory / 9 * 2 / sizeof(float)};
  std::vector<Array> ballast;
  const auto fill = [&] {
    while (ballast.size() < 5) ballast.emplace_back(piece, path().device);
  };
  EXPECT_THAT(fill, fails_saying("not enough memory", "bytes"));
  const TrainOptions vast{.trainer = "es", .particles = piece.count() / network.parameter_count(), .init = {{-1, 1}}};
  EXPECT_THAT([&] { train(batch, inputs, targets, vast); }, fails_saying("not enough memory", "bytes"));
  ballast.clear();

  trainer.run();
  train(twin, inputs, targets, {.epochs = 10});
  EXPECT_TRUE(same_bits(batch.parameters(), twin.parameters()));
}

class KernelCache : public testing::Test {
 protected:
  KernelCache() { setenv("FASCICLE_CACHE", folder.c_str(), 1); }

  ~KernelCache() override {
    before_.empty() ? unsetenv("FASCICLE_CACHE") : setenv("FASCICLE_CACHE", before_.c_str(), 1);
    std::filesystem::remove_all(folder);
  }

  std::string fetch() {
    warnings.clear();
    return gpu::cached_binary("key", [&] { return ++compiled, std::string("binary"); });
  }

  [[nodiscard]] std::vector<std::filesystem::path> files() const {
    return {std::filesystem::directory_iterator(folder), {}};
  }

  std::filesystem::path folder = testing::TempDir() + "fascicle-cache-" + std::to_string(std::random_device()());
  int compiled = 0;
  std::vector<std::string> warnings;

 private:
  std::string before_ = std::getenv("FASCICLE_CACHE") != nullptr ? std::getenv("FASCICLE_CACHE") : "";
  Scope scope_{{.warn = [this](const std::string& message) { warnings.push_back(message); }}};
};

std::string bytes_of(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

TEST_F(KernelCache, ReadsVersion1) {
  fetch();
  std::ofstream(files().at(0)) << "fascicle kernel 1\nkey\n2aee7a56374195eaa stored binary";
  EXPECT_EQ(fetch(), "a stored binary");
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(KernelCache, EveryCutAndEveryChangedByteIsFoundAndMended) {
  fetch();
  const std::filesystem::path file = files().at(0);
  const std::string whole = bytes_of(file);
  std::vector<std::string> spoilt{whole + '\0'};
  for (std::size_t i = 0; i < whole.size(); ++i) {
    spoilt.push_back(whole.substr(0, i));
    spoilt.emplace_back(whole)[i] ^= static_cast<char>(1 << i % 8);
  }
  for (const std::string& bytes : spoilt) {
    std::ofstream(file, std::ios::binary) << bytes;
    EXPECT_EQ(fetch(), "binary");
    EXPECT_THAT(warnings, ElementsAre(HasSubstr(file.string() + " was damaged")));
    EXPECT_EQ(bytes_of(file), whole);
  }
}

TEST_F(KernelCache, OneThatCannotBeWrittenSaysSoThroughInnerScopes) {
  std::ofstream(folder) << "a file, since root may write to any folder";
  const Scope inner({});
  for (const int times : {1, 2}) {
    EXPECT_EQ(fetch(), "binary");
    EXPECT_EQ(compiled, times);
    EXPECT_THAT(warnings, ElementsAre(testing::AllOf(HasSubstr("cannot be written"), HasSubstr("FASCICLE_CACHE"))));
  }
}

TEST_F(KernelCache, WritersThatRaceNeverShowAPartOfAnEntry) {
  const std::string binary(100'000, 'x');
  const auto faults = [&] {
    int count = 0;
    const Scope scope({.warn = [&](const std::string&) { ++count; }});
    for (int key = 0; key < 50; ++key)
      count += gpu::cached_binary(std::to_string(key), [&] { return std::string(binary); }) == binary ? 0 : 1;
    return count;
  };
  std::array<std::future<int>, 4> writers;
  for (auto& writer : writers) writer = std::async(std::launch::async, faults);
  for (auto& writer : writers) EXPECT_EQ(writer.get(), 0);
  EXPECT_EQ(files().size(), 50U);
}

// The gradient, the sum of its slices and the optimizer each repay another number of threads.
TEST(WorkerThreads, LastThroughStepsOfDifferentSizes) {
  const auto threads = [] {
    return std::set<std::filesystem::path>(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  Batch batch(mlp({8, 16, 8, 2}), {.instances = 256, .device = "cpu", .threads = 16});
  const std::vector<float> inputs = uniform(std::size_t{576} * 8, 1);
  const std::vector<float> targets = uniform(std::size_t{576} * 2, 2);
  Trainer trainer(batch, inputs, targets, {.trainer = "backprop", .batch = all_samples});
  trainer.epoch();
  const auto started = threads();
  trainer.epoch();
  EXPECT_GE(started.size(), 16U);
  EXPECT_THAT(threads(), testing::IsSubsetOf(started));
}

}  // namespace
}  // namespace fascicle::test
