#pragma once

#include <filesystem>
#include <vector>

namespace fascicle::gpu {

/// Where to look for NVRTC and cuBLAS before the system's folders. The Python package names those of NVIDIA's wheels.
void set_library_folders(std::vector<std::filesystem::path> folders);

}  // namespace fascicle::gpu
