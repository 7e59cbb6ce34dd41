#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <array>
#include <string>

#include "gpu/dynamic_library.hpp"

namespace fascicle::opencl {

struct Api {
  gpu::DynamicLibrary library{"libOpenCL.so.1"};
  FASCICLE_IMPORT(clBuildProgram);
  FASCICLE_IMPORT(clCreateBuffer);
  FASCICLE_IMPORT(clCreateCommandQueue);
  FASCICLE_IMPORT(clCreateContext);
  FASCICLE_IMPORT(clCreateKernel);
  FASCICLE_IMPORT(clCreateProgramWithBinary);
  FASCICLE_IMPORT(clCreateProgramWithSource);
  FASCICLE_IMPORT(clEnqueueFillBuffer);
  FASCICLE_IMPORT(clEnqueueNDRangeKernel);
  FASCICLE_IMPORT(clEnqueueReadBuffer);
  FASCICLE_IMPORT(clEnqueueWriteBuffer);
  FASCICLE_IMPORT(clFinish);
  FASCICLE_IMPORT(clGetDeviceIDs);
  FASCICLE_IMPORT(clGetDeviceInfo);
  FASCICLE_IMPORT(clGetKernelInfo);
  FASCICLE_IMPORT(clGetKernelWorkGroupInfo);
  FASCICLE_IMPORT(clGetPlatformIDs);
  FASCICLE_IMPORT(clGetPlatformInfo);
  FASCICLE_IMPORT(clGetProgramBuildInfo);
  FASCICLE_IMPORT(clGetProgramInfo);
  FASCICLE_IMPORT(clReleaseMemObject);
  FASCICLE_IMPORT(clReleaseProgram);
  FASCICLE_IMPORT(clSetKernelArg);
};

inline const Api& cl() {
  static const Api api;
  return api;
}

/// A string from one of the clGet...Info functions.
template <typename Getter, typename... Subject>
std::string text_from(Getter get, Subject... subject) {
  std::size_t size = 0;
  get(subject..., 0, nullptr, &size);
  std::string text(size, '\0');
  get(subject..., size, text.data(), nullptr);
  return text.substr(0, text.find('\0'));
}

template <typename Value>
Value property(cl_device_id device, cl_device_info name) {
  std::array<Value, 1> value{};
  cl().clGetDeviceInfo(device, name, sizeof value, static_cast<void*>(value.data()), nullptr);
  return value[0];
}

}  // namespace fascicle::opencl
