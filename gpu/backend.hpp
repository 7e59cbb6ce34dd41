#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "engine/runtime/backend.hpp"
#include "gpu/launch_log.hpp"
#include "gpu/tuning.hpp"

namespace fascicle::gpu {

using Uint64 = std::uint64_t;
using engine::Contraction;
using engine::ConvGeometry;
using engine::LinkBlock;
#define FASCICLE_HOST
#include "gpu/kernels/arguments.h"
#undef FASCICLE_HOST

/// Element (row, column) of the i-th matrix is at first + i * matrix + row * down + column * across.
struct Matrices {
  Uint64 first;
  Uint64 matrix;
  int down;
  int across;
};

/// `count` products c = scale * a b, added to c if `accumulate` is set. a is [rows][inner] and b is [inner][columns].
struct Gemm {
  Matrices a;
  Matrices b;
  Matrices c;
  int count;
  int rows;
  int columns;
  int inner;
  float scale;
  int accumulate;
  bool bf16 = false;  ///< the elements of a and b are bfloat16
};

constexpr std::size_t blas_workspace_floats = std::size_t{8} << 20U;  ///< what cuBLAS's manual advises for Hopper

/// A loaded kernel. It stays valid as long as its back end exists.
struct Kernel {
  void* handle = nullptr;
  std::size_t shared_bytes = 0;   ///< of dynamic shared memory
  bool dependent_launch = false;  ///< it may start before the previous kernel ends, and waits for that itself
  std::string_view name{};        ///< for the LaunchLog; empty for a fused kernel
  std::size_t max_threads = 0;    ///< in a block, under OpenCL; it can be less than the device's limit
};

/// The names in gpu/builtin_list.hpp.
std::span<const std::string_view> builtin_names();

struct Grid {
  std::array<std::int64_t, 3> blocks{1, 1, 1};
  int threads = 1;
};

constexpr std::size_t max_arguments = 20;

struct Argument {
  const void* value;
  std::size_t size;
};

/// The arrays of a pass or a rule, in the order of the kernels' ARRAY_PARAMS.
struct Arrays {
  Arrays(const engine::Operands& operands, const engine::Call& call, engine::Address tables);
  std::array<engine::Address, 9 + engine::VECTORS> addresses;
};

/// The part of a GPU back end that CUDA and OpenCL share. Each of them adds allocation, compilation and launching.
class Backend : public engine::Backend {
 public:
  explicit Backend(const Tuning& tuning) : tuning_(tuning) {}

  [[nodiscard]] const Tuning& tuning() const { return tuning_; }
  /// For tests and benchmarks that force a choice. No other thread may use the back end meanwhile.
  void set_tuning(const Tuning& tuning) { tuning_ = tuning; }

  [[nodiscard]] int interleave(const engine::Plan& plan, engine::InstanceCounts instances) const final;
  [[nodiscard]] engine::Placement place(const engine::Pass& pass, const engine::PassArgs& args, int global_instances,
                                        const engine::ScheduleRequest& requested) const final;
  [[nodiscard]] engine::MixedPlacement place_mixed(std::span<const engine::MixedPass> members,
                                                   const engine::PassArgs& args) const final;
  [[nodiscard]] Path describe(const engine::Placement& placement) const final;
  [[nodiscard]] bool runs_updates(const engine::Placement& placement) const final { return placement.fused; }
  [[nodiscard]] bool updates_in_one_microbatch(const engine::Pass& /*pass*/, const engine::PassArgs& /*args*/,
                                               int /*global_instances*/,
                                               const engine::ScheduleRequest& /*requested*/) const final {
    return false;
  }

  engine::Task prepare(const engine::PassOp& pass_op) final;
  engine::Task prepare(const engine::RuleOp& rule_op) final;
  engine::Task prepare(const engine::SelectOp& select_op) final;
  engine::Task prepare(const engine::MomentsOp& moments_op) final;
  engine::Task prepare(const engine::BestOp& best_op) final;
  engine::Task prepare(const engine::MixedPassOp& mixed) final;
  [[nodiscard]] bool applies_rules(const engine::PassOp& pass_op) final;
  void copy_floats(engine::Address from, engine::Address to, std::size_t count) final;
  void round_to_bf16(engine::Address floats, engine::Address rounded, std::size_t count) final;
  void pack(const engine::PackArgs& how, engine::Address vectors, engine::Address rows,
            engine::Address positions) final;
  void mean_of_rows(engine::Address matrix, std::size_t width, engine::Address chosen, int count,
                    engine::Address mean) final;

  /// A kernel of gpu/builtin_list.hpp. It is looked up only once.
  Kernel builtin(const std::string& name, std::size_t shared_bytes = 0);
  /// Compiles this source, unless it has been compiled before, and returns its `fused_kernel`.
  Kernel fused(const std::string& text, std::size_t shared_bytes);
  /// Copies the first `extent` elements of `count` matrices to bfloat16.
  void round_matrices(engine::Address floats, const Matrices& from, engine::Address rounded, const Matrices& to,
                      Uint64 extent, int count);
  /// The first call loads the library, which can take seconds.
  [[nodiscard]] virtual bool has_blas() { return false; }
  /// Runs the product in the BLAS. The workspace must hold `blas_workspace_floats` floats.
  virtual void multiply(const Gemm& /*gemm*/, engine::Address /*a*/, engine::Address /*b*/, engine::Address /*c*/,
                        engine::Address /*workspace*/) {}

  template <typename... Values>
  void launch(const Kernel& kernel, const Grid& grid, const Values&... values) {
    std::array<Argument, max_arguments> arguments{};
    std::size_t count = 0;
    const auto add = [&]<typename Value>(const Value& value) {
      if constexpr (std::is_same_v<Value, Arrays>) {
        for (const engine::Address& address : value.addresses) arguments[count++] = {&address, sizeof address};
      } else {
        arguments[count++] = {&value, sizeof value};
      }
    };
    (add(values), ...);
    LaunchLog::note(kernel.name);
    enqueue(kernel, grid, {arguments.data(), count});
  }

  /// A block size near `wanted` that the device allows: a power of two, and at least 32.
  [[nodiscard]] int threads_for(std::int64_t wanted, int most = 256) const;

 protected:
  virtual Kernel find_builtin(const std::string& name, std::size_t shared_bytes) = 0;
  virtual Kernel compile(const std::string& text, std::size_t shared_bytes) = 0;
  virtual void enqueue(const Kernel& kernel, const Grid& grid, std::span<const Argument> arguments) = 0;

 private:
  /// Kernels by name or by source. A lookup blocks while another thread is making a kernel.
  class KernelCache {
   public:
    Kernel get(const std::string& key, const std::function<Kernel()>& make);

   private:
    std::mutex mutex_;
    std::map<std::string, Kernel> kernels_;
  };

  void reduce_slices(const Kernel& adder, engine::Address scratch, Uint64 first, Uint64 count, int slices,
                     engine::Address to);

  Tuning tuning_;
  KernelCache builtins_;
  KernelCache compiled_;
};

/// The source of gpu/kernels/, embedded at build time: the shared functions, the built-in kernels and the fused ones.
extern const char* const common_text;
extern const char* const gemm_kernels_text;
extern const char* const builtin_text;
extern const char* const convolution_text;
extern const char* const fused_text;
extern const char* const fused_layers_text;

}  // namespace fascicle::gpu
