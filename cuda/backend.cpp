#include "cuda/backend.hpp"

#include <algorithm>
#include <deque>

#include "cuda/blas.hpp"
#include "cuda/check.hpp"
#include "cuda/device_code.hpp"
#include "cuda/graph_replay.hpp"
#include "cuda/nvrtc_compiler.hpp"
#include "cuda/streams.hpp"
#include "cuda/support.hpp"
#include "gpu/backend.hpp"

namespace fascicle::cuda {
namespace {

using namespace engine;

constexpr int first_with_bf16 = 80;  // and with cp.async
constexpr int first_with_dependent_launch = 90;
// Below `min_blas_work` our own kernels are about as fast as cuBLAS, which can take seconds to load.
constexpr gpu::Tuning cuda_tuning{.launch_cost = 16000, .min_blas_work = 1e9};

class Cuda final : public gpu::Backend {
 public:
  explicit Cuda(int device) : gpu::Backend(cuda_tuning), device_(device) {
    cudaDeviceProp card{};
    check(cudaGetDeviceProperties(&card, device), "asking about a card");
    architecture_ = 10 * card.major + card.minor;
    gpu::Tuning tuning = cuda_tuning;
    tuning.has_bf16 = architecture_ >= first_with_bf16;
    tuning.splits_tf32 = tuning.has_warpgroups = architecture_ == 90;
    tuning.gemm_stages = architecture_ >= first_with_bf16 ? gpu::ASYNC_GEMM_STAGES : 1;
    set_tuning(tuning);
    const Device named{fmt::format("cuda:{}", device), card.name, card.totalGlobalMem, true};
    info_ = {.device = named,
             .lanes = card.warpSize,
             .multiprocessors = card.multiProcessorCount,
             .max_threads = card.maxThreadsPerBlock,
             .shared_floats =
                 static_cast<int>(std::min<std::size_t>(card.sharedMemPerBlockOptin, 112U << 10U) / sizeof(float)),
             .max_shared_floats = static_cast<int>(card.sharedMemPerBlockOptin / sizeof(float)),
             .max_cluster_size = card.clusterLaunch != 0 ? 8 : 1,
             .cannot_fuse = compiler_problem(architecture_)};
  }

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }
  [[nodiscard]] Memory memory() const override { return Memory::cuda; }

  std::string cannot_run() override {
    std::call_once(examined_, [&] { problem_ = card_problem(device_, architecture_); });
    return problem_;
  }

  [[nodiscard]] bool capturing() const override { return capture_of_scope().has_value(); }

  Buffer allocate(std::size_t floats) override {
    const OnCard card(device_);
    require_warm();
    const std::size_t bytes = std::max<std::size_t>(floats, 1) * sizeof(float);
    void* address = nullptr;
    const cudaError_t status = cudaMalloc(&address, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      std::size_t free = 0;
      std::size_t total = 0;
      cudaMemGetInfo(&free, &total);
      fail("not enough memory: {} bytes more are needed, and {} has {} bytes free", bytes, info_.device.name, free);
    }
    check(status, "allocating memory");
    Buffer buffer = owned(device_, address, cudaFree);
    check(cudaMemsetAsync(address, 0, bytes, stream_of_scope()), "clearing memory");
    return buffer;
  }

  Buffer allocate_mapped(std::size_t floats) override {
    const OnCard card(device_);
    void* address = nullptr;
    check(cudaHostAlloc(&address, floats * sizeof(float), cudaHostAllocMapped), "pinning memory");
    return owned(device_, address, cudaFreeHost);
  }

  void upload(std::span<const float> from, Address to, std::size_t offset) override {
    copy(static_cast<float*>(to) + offset, from.data(), from.size_bytes(), cudaMemcpyHostToDevice);
  }

  void download(Address from, std::size_t offset, std::span<float> to) override {
    copy(to.data(), static_cast<float*>(from) + offset, to.size_bytes(), cudaMemcpyDeviceToHost);
  }

  void wait() override {
    const OnCard card(device_);
    check(cudaStreamSynchronize(stream_of_scope()), "waiting for the card");
  }

  std::unique_ptr<StreamOrder> stream_order() override { return std::make_unique<CudaStreamOrder>(device_); }

  Task replayable(Task task) override { return replayed(std::move(task), device_); }

  void rotate_rows(Address matrices, std::size_t count, int depth, std::size_t width, int rows) override {
    const OnCard card(device_);
    check(rotate_on_device(static_cast<float*>(matrices), count, depth, width, rows, stream_of_scope()),
          "launching a kernel");
  }

  std::vector<std::size_t> ranking(Address scores, std::size_t count) override {
    const OnCard card(device_);
    try {
      return rank_on_device(static_cast<const float*>(scores), count, stream_of_scope());
    } catch (const std::exception& error) {
      fail("CUDA failed while ranking: {}", error.what());
    }
  }

  [[nodiscard]] bool has_blas() override {
    const OnCard card(device_);
    require_warm();
    std::call_once(blas_opened_, [&] { blas_ = Blas::open(); });
    return blas_ != nullptr;
  }

  void multiply(const gpu::Gemm& gemm, Address a, Address b, Address c, Address workspace) override {
    const OnCard card(device_);
    blas_->multiply(gemm, a, b, static_cast<float*>(c), workspace, stream_for_launch());
  }

 protected:
  gpu::Kernel find_builtin(const std::string& name, std::size_t shared_bytes) override {
    const OnCard card(device_);
    const void* const function = builtin_kernel(name);
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, function), "loading a kernel");
    if (shared_bytes > 0) {
      check(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(shared_bytes)),
            "asking for shared memory");
    }
    // Code that was built for an older architecture has no grid_dependency_wait(), even when it runs on a newer card.
    // So the code's version decides whether it may be launched early.
    return {const_cast<void*>(function), shared_bytes, attributes.ptxVersion >= first_with_dependent_launch};
  }

  gpu::Kernel compile(const std::string& text, std::size_t shared_bytes) override {
    const OnCard card(device_);
    require_warm();
    // The CUDA runtime may read the cubin again while it is loaded, and we never unload it.
    const std::string& cubin = loaded_.emplace_back(compile_cubin(text, architecture_));
    cudaLibrary_t library = nullptr;
    check(cudaLibraryLoadData(&library, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0), "loading a kernel");
    cudaKernel_t kernel = nullptr;
    check(cudaLibraryGetKernel(&kernel, library, "fused_kernel"), "finding a kernel");
    check(cudaKernelSetAttributeForDevice(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                          static_cast<int>(shared_bytes), device_),
          "asking for shared memory");
    return {kernel, shared_bytes, architecture_ >= first_with_dependent_launch};
  }

  void enqueue(const gpu::Kernel& kernel, const gpu::Grid& grid, std::span<const gpu::Argument> arguments) override {
    const OnCard card(device_);
    std::array<void*, gpu::max_arguments> values{};
    std::ranges::transform(arguments, values.begin(),
                           [](const gpu::Argument& given) { return const_cast<void*>(given.value); });
    cudaLaunchAttribute early{};
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t configuration{dim3(grid.blocks[0], grid.blocks[1], grid.blocks[2]),
                                           dim3(grid.threads),
                                           kernel.shared_bytes,
                                           stream_for_launch(),
                                           &early,
                                           kernel.dependent_launch ? 1U : 0U};
    check(cudaLaunchKernelExC(&configuration, kernel.handle, values.data()), "launching a kernel");
  }

 private:
  /// Throws if the caller is capturing a CUDA graph. An error from CUDA itself would invalidate that capture.
  void require_warm() const {
    if (!capturing()) return;
    fail(
        "a call must be warmed up before it is captured in a CUDA graph: first make it once with arrays of the same "
        "shapes");
  }

  void copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind way) {
    const OnCard card(device_);
    require_no_capture(*this);
    const char* const doing = way == cudaMemcpyHostToDevice ? "copying to the card" : "copying from the card";
    if (stream_of_scope() == cudaStreamLegacy) return check(cudaMemcpy(to, from, bytes, way), doing);
    check(cudaMemcpyAsync(to, from, bytes, way, stream_of_scope()), doing);
    wait();
  }

  int device_;
  int architecture_ = 0;
  DeviceInfo info_;
  std::once_flag examined_;
  std::string problem_;
  std::deque<std::string> loaded_;
  std::once_flag blas_opened_;
  std::unique_ptr<Blas> blas_;
};

}  // namespace

std::vector<std::unique_ptr<Backend>> backends() {
  if (const std::string problem = driver_problem(); !problem.empty()) fail("{}", problem);
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) fail("CUDA found no card ({})", cudaGetErrorString(status));
  std::vector<std::unique_ptr<Backend>> all;
  all.reserve(count);
  for (int device = 0; device < count; ++device) all.push_back(std::make_unique<Cuda>(device));
  return all;
}

}  // namespace fascicle::cuda
