#include "opencl/backend.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

#include "gpu/backend.hpp"
#include "gpu/kernel_cache.hpp"
#include "gpu/unfused/block_tiles.hpp"
#include "opencl/api.hpp"

namespace fascicle::opencl {
namespace {

using namespace engine;

constexpr gpu::Tuning opencl_tuning{.launch_cost = 80000};

bool is_gpu(cl_device_id device) {
  // A simulator claims to be every type at once.
  const auto type = property<cl_device_type>(device, CL_DEVICE_TYPE);
  return (type & CL_DEVICE_TYPE_GPU) != 0 && (type & CL_DEVICE_TYPE_CPU) == 0;
}

DeviceInfo device_info(cl_device_id device, std::size_t index) {
  const std::string platform =
      text_from(cl().clGetPlatformInfo, property<cl_platform_id>(device, CL_DEVICE_PLATFORM), CL_PLATFORM_NAME);
  // Drivers keep a little of the shared memory (OpenCL's local memory) for themselves.
  const auto shared_bytes = std::min<cl_ulong>(property<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE), 1U << 17U) - 256;
  return {.device = {fmt::format("opencl:{}", index),
                     fmt::format("{} ({})", text_from(cl().clGetDeviceInfo, device, CL_DEVICE_NAME), platform),
                     property<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE), is_gpu(device)},
          .lanes = 32,
          .multiprocessors = static_cast<int>(property<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS)),
          // A kernel's largest block is often below the device's limit, but seldom below 256. Each launch checks it.
          .max_threads = static_cast<int>(
              std::bit_floor(std::min<std::size_t>(property<std::size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE), 256))),
          .shared_floats = static_cast<int>(shared_bytes / sizeof(float))};
}

class OpenCl final : public gpu::Backend {
 public:
  OpenCl(cl_device_id device, std::size_t index)
      : gpu::Backend(opencl_tuning), device_(device), info_(device_info(device, index)) {}

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }
  [[nodiscard]] Memory memory() const override { return Memory::opencl; }

  std::string cannot_run() override {
    if (property<cl_bool>(device_, CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE) return "its driver has no compiler";
    if (info_.max_threads >= gpu::GEMM_THREADS) return "";
    return fmt::format("its work-groups have at most {} work-items, and {} are needed", info_.max_threads,
                       int{gpu::GEMM_THREADS});
  }

  Buffer allocate(std::size_t floats) override {
    start();
    const std::size_t bytes = std::max<std::size_t>(floats, 1) * sizeof(float);
    // A driver may allocate more than the device has, and then becomes very slow. It also needs a little for itself.
    const std::size_t room = info_.device.memory - info_.device.memory / 64;
    if (bytes > room - std::min(room, held_.load())) refuse(bytes);
    cl_int status = CL_SUCCESS;
    cl_mem memory = cl().clCreateBuffer(context_, CL_MEM_READ_WRITE, bytes, nullptr, &status);
    if (status != CL_SUCCESS) refuse(bytes);
    // OpenCL allocates lazily, so only writing to the buffer shows whether the memory exists.
    const float zero = 0;
    if (cl().clEnqueueFillBuffer(queue_, memory, &zero, sizeof zero, 0, bytes, 0, nullptr, nullptr) != CL_SUCCESS) {
      cl().clReleaseMemObject(memory);
      refuse(bytes);
    }
    held_ += bytes;
    return {memory, [this, bytes](cl_mem freed) {
              cl().clReleaseMemObject(freed);
              held_ -= bytes;
            }};
  }

  void upload(std::span<const float> from, Address to, std::size_t offset) override {
    if (from.empty()) return;
    check(cl().clEnqueueWriteBuffer(queue_, static_cast<cl_mem>(to), CL_TRUE, offset * sizeof(float), from.size_bytes(),
                                    from.data(), 0, nullptr, nullptr),
          "copying to the device");
  }

  void download(Address from, std::size_t offset, std::span<float> to) override {
    if (to.empty()) return;
    check(cl().clEnqueueReadBuffer(queue_, static_cast<cl_mem>(from), CL_TRUE, offset * sizeof(float), to.size_bytes(),
                                   to.data(), 0, nullptr, nullptr),
          "copying from the device");
  }

  void wait() override { check(cl().clFinish(queue_), "waiting for the device"); }

 protected:
  gpu::Kernel find_builtin(const std::string& name, std::size_t /*shared_bytes*/) override {
    const std::string start = std::string(gpu::common_text) + gpu::gemm_kernels_text;
    if (const auto tiled = gpu::tiled_kernel_definition(name)) return kernel_of(program_for(start + *tiled), name);
    if (!builtin_program_) builtin_program_ = program_for(start + gpu::builtin_text);
    return kernel_of(builtin_program_, name);
  }

  gpu::Kernel compile(const std::string& text, std::size_t /*shared_bytes*/) override {
    return kernel_of(program_for(text), "fused_kernel");
  }

  void enqueue(const gpu::Kernel& kernel, const gpu::Grid& grid, std::span<const gpu::Argument> arguments) override {
    const std::scoped_lock lock(launching_);  // clSetKernelArg changes the kernel, which threads share
    auto* const handle = static_cast<cl_kernel>(kernel.handle);
    if (std::cmp_greater(grid.threads, kernel.max_threads)) {
      refuse_kernel(handle, fmt::format("needs work-groups of {} work-items, and the driver allows it {}", grid.threads,
                                        kernel.max_threads));
    }
    // OpenCL would skip an empty grid, but CUDA refuses it. Refusing it here too lets tests with no GPU find one.
    if (std::ranges::min(grid.blocks) < 1) refuse_kernel(handle, "was launched with no work-groups");
    for (cl_uint i = 0; i < arguments.size(); ++i) {
      check(cl().clSetKernelArg(handle, i, arguments[i].size, arguments[i].value), "passing an argument");
    }
    const std::array<std::size_t, 3> local{static_cast<std::size_t>(grid.threads), 1, 1};
    const std::array<std::size_t, 3> global{grid.blocks[0] * local[0], grid.blocks[1] * local[1],
                                            grid.blocks[2] * local[2]};
    check(cl().clEnqueueNDRangeKernel(queue_, handle, 3, nullptr, global.data(), local.data(), 0, nullptr, nullptr),
          "launching a kernel");
    // A queue grows without bound if the host runs far enough ahead.
    if (++launches_ % 16384 == 0) wait();
  }

 private:
  using ProgramHandle = std::shared_ptr<std::remove_pointer_t<cl_program>>;

  void check(cl_int status, std::string_view action) const {
    if (status == CL_SUCCESS) return;
    const bool full = status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY;
    fail("{}: {} failed with OpenCL error {}{}", info_.device.name, action, status, full ? ": out of memory" : "");
  }

  [[noreturn]] void refuse(std::size_t bytes) const {
    fail(
        "not enough memory: {} bytes more are needed, and {} has {} bytes for all programs, of which this one holds "
        "{}; "
        "a piece may have {}",
        bytes, info_.device.name, info_.device.memory, held_.load(),
        property<cl_ulong>(device_, CL_DEVICE_MAX_MEM_ALLOC_SIZE));
  }

  [[noreturn]] void refuse_kernel(cl_kernel kernel, const std::string& reason) const {
    const std::string name = text_from(cl().clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME);
    fail("{} cannot run this job: {} {}; use {}", info_.device.name, name, reason,
         name == "fused_kernel" ? "the groups schedule" : "the fused schedule or another device");
  }

  template <typename Value>
  Value kernel_property(cl_kernel kernel, cl_kernel_work_group_info name) const {
    Value value = 0;
    check(cl().clGetKernelWorkGroupInfo(kernel, device_, name, sizeof value, &value, nullptr), "asking about a kernel");
    return value;
  }

  void start() {
    std::call_once(started_, [&] {
      const auto platform =
          reinterpret_cast<cl_context_properties>(property<cl_platform_id>(device_, CL_DEVICE_PLATFORM));
      const std::array<cl_context_properties, 3> properties{CL_CONTEXT_PLATFORM, platform, 0};
      cl_int status = CL_SUCCESS;
      context_ = cl().clCreateContext(properties.data(), 1, &device_, nullptr, nullptr, &status);
      check(status, "making a context");
      queue_ = cl().clCreateCommandQueue(context_, device_, 0, &status);
      check(status, "making a queue");
    });
  }

  [[nodiscard]] std::string options() const {
    return std::string("-cl-std=CL1.2 -cl-denorms-are-zero -w") + (info_.device.gpu ? " -DON_GPU" : "");
  }

  [[nodiscard]] ProgramHandle build(cl_program made, cl_int status, const std::string& text) const {
    check(status, "making a program");
    ProgramHandle program(made, cl().clReleaseProgram);
    status = cl().clBuildProgram(made, 1, &device_, options().c_str(), nullptr, nullptr);
    if (status == CL_SUCCESS) return program;
    gpu::fail_build(info_.device.name, text_from(cl().clGetProgramBuildInfo, made, device_, CL_PROGRAM_BUILD_LOG),
                    text);
  }

  ProgramHandle program_for(const std::string& text) {
    start();
    cl_int status = CL_SUCCESS;
    ProgramHandle fresh;
    const auto from_source = [&] {
      const char* characters = text.c_str();
      cl_program made = cl().clCreateProgramWithSource(context_, 1, &characters, nullptr, &status);
      fresh = build(made, status, text);
      // Only a GPU's binary is cached. A CPU's driver would compile every kernel again to make one, and has its own
      // cache.
      std::size_t size = 0;
      if (info_.device.gpu) cl().clGetProgramInfo(made, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr);
      std::string binary(size, '\0');
      char* bytes = binary.data();
      if (size > 0)
        check(cl().clGetProgramInfo(made, CL_PROGRAM_BINARIES, sizeof bytes, static_cast<void*>(&bytes), nullptr),
              "reading a program");
      return binary;
    };
    const std::string driver = text_from(cl().clGetDeviceInfo, device_, CL_DRIVER_VERSION);
    const std::string binary =
        gpu::cached_binary(fmt::format("{} {} {}\n{}", info_.device.description, driver, options(), text), from_source);
    if (fresh) return fresh;
    const std::size_t size = binary.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    cl_program made = cl().clCreateProgramWithBinary(context_, 1, &device_, &size, &bytes, nullptr, &status);
    return build(made, status, text);
  }

  [[nodiscard]] gpu::Kernel kernel_of(const ProgramHandle& program, const std::string& name) const {
    cl_int status = CL_SUCCESS;
    cl_kernel kernel = cl().clCreateKernel(program.get(), name.c_str(), &status);
    check(status, "finding " + name);
    const auto needed = kernel_property<cl_ulong>(kernel, CL_KERNEL_LOCAL_MEM_SIZE);
    if (const auto there = property<cl_ulong>(device_, CL_DEVICE_LOCAL_MEM_SIZE); needed > there) {
      refuse_kernel(kernel, fmt::format("needs {} bytes of local memory, and there are {}", needed, there));
    }
    return {.handle = kernel, .max_threads = kernel_property<std::size_t>(kernel, CL_KERNEL_WORK_GROUP_SIZE)};
  }

  cl_device_id device_;
  DeviceInfo info_;
  std::once_flag started_;
  cl_context context_ = nullptr;
  cl_command_queue queue_ = nullptr;
  std::atomic<std::size_t> held_ = 0;  // bytes
  ProgramHandle builtin_program_;
  std::mutex launching_;
  std::size_t launches_ = 0;
};

}  // namespace

std::vector<std::unique_ptr<Backend>> backends() {
  cl_uint count = 0;
  if (cl().clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) fail("no OpenCL platform is installed");
  std::vector<cl_platform_id> platforms(count);
  cl().clGetPlatformIDs(count, platforms.data(), nullptr);
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : platforms) {
    if (cl().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) continue;
    devices.resize(devices.size() + count);
    cl().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data() + devices.size() - count, nullptr);
  }
  if (devices.empty()) fail("no OpenCL platform has a device");
  std::ranges::stable_partition(devices, is_gpu);
  std::vector<std::unique_ptr<Backend>> all;
  for (cl_device_id device : devices) all.push_back(std::make_unique<OpenCl>(device, all.size()));
  return all;
}

}  // namespace fascicle::opencl
