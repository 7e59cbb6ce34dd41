#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <memory>

#include "cuda/check.hpp"
#include "gpu/dynamic_library.hpp"

namespace fascicle::cuda {

/// Makes a card current, and afterwards gives the thread back the context that it had, or none if it had none.
class OnCard {
 public:
  explicit OnCard(int device) : callers_(current()) { check(cudaSetDevice(device), "choosing the card"); }
  OnCard(const OnCard&) = delete;
  OnCard& operator=(const OnCard&) = delete;
  ~OnCard() {
    if (current() != callers_) driver().cuCtxSetCurrent(callers_);
  }

 private:
  struct Driver {
    gpu::DynamicLibrary library{"libcuda.so.1"};
    FASCICLE_IMPORT(cuCtxGetCurrent);
    FASCICLE_IMPORT(cuCtxSetCurrent);
  };

  static const Driver& driver() {
    static const Driver* const api = new Driver;  // never freed, as batches may outlive static destructors
    return *api;
  }

  static CUcontext current() {
    CUcontext context = nullptr;
    driver().cuCtxGetCurrent(&context);
    return context;
  }

  CUcontext callers_;
};

/// Owns a resource of a card. Any thread may release it at any time, as a garbage collector does: the release keeps
/// that thread's context, and does not invalidate a stream capture that is under way.
template <typename Resource>
std::shared_ptr<Resource> owned(int device, Resource* resource, cudaError_t (*release)(Resource*)) {
  return {resource, [device, release](Resource* released) {
            try {
              const OnCard card(device);
              cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
              cudaThreadExchangeStreamCaptureMode(&mode);
              release(released);
              cudaThreadExchangeStreamCaptureMode(&mode);
            } catch (const Error&) {
              return;  // the driver has shut down or the card has failed, and the resource went with it
            }
          }};
}

}  // namespace fascicle::cuda
