#include "cuda/backend.hpp"

#include <algorithm>
#include <deque>

#include "cuda/blas.hpp"
#include "cuda/check.hpp"
#include "cuda/device_code.hpp"
#include "cuda/graph_replay.hpp"
#include "cuda/nvrtc_compiler.hpp"
#include "cuda/streams.hpp"
#include "gpu/backend.hpp"

namespace fascicle::cuda {
namespace {

using namespace engine;

constexpr int first_with_dependent_launch = 90;
// Below `min_blas_work` our own kernels are about as fast, and spare the seconds that loading cuBLAS can take.
constexpr gpu::Tuning cuda_tuning{.launch_cost = 16000, .min_blas_work = 1e9};

class Cuda final : public gpu::Backend {
 public:
  explicit Cuda(int device) : gpu::Backend(cuda_tuning), device_(device) {
    cudaDeviceProp card{};
    check(cudaGetDeviceProperties(&card, device), "asking about a card");
    architecture_ = 10 * card.major + card.minor;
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

  Buffer allocate(std::size_t floats) override {
    select();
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
    Buffer buffer(address, cudaFree);
    check(cudaMemsetAsync(address, 0, bytes, stream_of_scope()), "clearing memory");
    return buffer;
  }

  Buffer allocate_mapped(std::size_t floats) override {
    select();
    void* address = nullptr;
    check(cudaHostAlloc(&address, floats * sizeof(float), cudaHostAllocMapped), "pinning memory");
    return {address, cudaFreeHost};
  }

  void upload(std::span<const float> from, Address to, std::size_t offset) override {
    copy(static_cast<float*>(to) + offset, from.data(), from.size_bytes(), cudaMemcpyHostToDevice);
  }

  void download(Address from, std::size_t offset, std::span<float> to) override {
    copy(to.data(), static_cast<float*>(from) + offset, to.size_bytes(), cudaMemcpyDeviceToHost);
  }

  void wait() override {
    select();
    check(cudaStreamSynchronize(stream_of_scope()), "waiting for the card");
  }

  std::unique_ptr<StreamOrder> stream_order() override { return std::make_unique<CudaStreamOrder>(device_); }

  Task replayable(Task task) override { return replayed(std::move(task), device_); }

  std::vector<std::size_t> ranking(Address scores, std::size_t count) override {
    select();
    try {
      return rank_on_device(static_cast<const float*>(scores), count, stream_of_scope());
    } catch (const std::exception& error) {
      fail("CUDA failed while ranking: {}", error.what());
    }
  }

  [[nodiscard]] bool prefers_blas(double work) override {
    if (work < tuning().min_blas_work) return false;
    select();
    std::call_once(blas_opened_, [&] { blas_ = Blas::open(); });
    return blas_ != nullptr;
  }

  void multiply(const gpu::Gemm& gemm, Address a, Address b, Address c, Address workspace) override {
    select();
    blas_->multiply(gemm, static_cast<float*>(a), static_cast<float*>(b), static_cast<float*>(c), workspace,
                    stream_for_launch());
  }

 protected:
  gpu::Kernel find_builtin(const std::string& name) override {
    select();
    const void* const function = builtin_kernel(name);
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, function), "loading a kernel");
    // A newer card may be running code that was built for an older one, which does not wait.
    return {const_cast<void*>(function), 0, attributes.ptxVersion >= first_with_dependent_launch};
  }

  gpu::Kernel compile(const std::string& text, std::size_t shared_bytes) override {
    select();
    // The runtime may read the code again for as long as it is loaded, which is for good.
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
    select();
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
  void select() const { check(cudaSetDevice(device_), "choosing the card"); }

  void copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind way) {
    select();
    const char* const doing = way == cudaMemcpyHostToDevice ? "copying to the card" : "copying from the card";
    if (stream_of_scope() == cudaStreamLegacy) return check(cudaMemcpy(to, from, bytes, way), doing);
    check(cudaMemcpyAsync(to, from, bytes, way, stream_of_scope()), doing);
    wait();
  }

  int device_;
  int architecture_ = 0;
  DeviceInfo info_;
  std::deque<std::string> loaded_;
  std::once_flag blas_opened_;
  std::unique_ptr<Blas> blas_;
};

}  // namespace

std::vector<std::unique_ptr<Backend>> backends() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) fail("CUDA found no card ({})", cudaGetErrorString(status));
  std::vector<std::unique_ptr<Backend>> all;
  all.reserve(count);
  for (int device = 0; device < count; ++device) all.push_back(std::make_unique<Cuda>(device));
  return all;
}

}  // namespace fascicle::cuda
