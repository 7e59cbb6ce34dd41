# shellcheck shell=bash
# What the scripts share. They run from the project's root.

# The tests spend most of their time in PoCL's compiler. These make it skip vectorising, and compile each kernel once and
# not for each size of block.
export POCL_WORK_GROUP_METHOD=${POCL_WORK_GROUP_METHOD:-loops} POCL_WORK_GROUP_SPECIALIZATION=${POCL_WORK_GROUP_SPECIALIZATION:-0}

# Installs those of the named Debian or Ubuntu packages that are missing.
install_packages() {
  local package missing=() sudo=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing the missing packages: ${missing[*]}"
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
}

# Configures build/ in Release, with any further CMake options. CUDA is used if its toolkit is there.
configure() {
  install_packages g++ ninja-build cmake libfmt-dev libhwy-dev libcli11-dev nlohmann-json3-dev zlib1g-dev libcsv-dev \
    libminizip-dev libstb-dev opencl-c-headers libgtest-dev libgmock-dev libbenchmark-dev libfann-dev \
    libfuzzylite-dev librandom123-dev libonnx-dev libprotobuf-dev protobuf-compiler libeigen3-dev
  # Most of a file's time goes to the standard headers, so a first build is much shorter with files joined.
  # Unlike -G, the variable leaves an existing build folder with the generator that made it.
  CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja} \
    cmake -S . -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=12 "$@"
}
