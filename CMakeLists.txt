cmake_minimum_required(VERSION 3.25)
project(fascicle VERSION 0.1.0 LANGUAGES CXX)

option(FASCICLE_CUDA "Use CUDA if it is found" ON)
option(FASCICLE_OPENCL "Use OpenCL if it is found" ON)
option(FASCICLE_PROGRAM "Build the fascicle program" ${PROJECT_IS_TOP_LEVEL})
option(FASCICLE_TESTS "Build the tests and fascicle-bench" ${PROJECT_IS_TOP_LEVEL})
option(FASCICLE_INSTALL "Give the rules for cmake --install and cpack" ${PROJECT_IS_TOP_LEVEL})
option(FASCICLE_PYTHON "Build the Python package, in build/python" OFF)
option(FASCICLE_FUZZ "Build with sanitizers, and build fascicle-fuzz; needs Clang" OFF)
option(FASCICLE_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_package(fmt REQUIRED)
find_package(OpenMP REQUIRED)
include(cmake/parts.cmake)
if(FASCICLE_CUDA)
  include(cmake/find_cuda.cmake)
endif()

if(FASCICLE_FUZZ)
  add_compile_options(-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS -Wno-deprecated-declarations
    -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined,fuzzer-no-link)
endif()

# The library is the sum of its parts; each folder adds itself with fascicle_part.
add_library(fascicle STATIC)
add_library(fascicle::fascicle ALIAS fascicle)
target_include_directories(fascicle PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(fascicle PUBLIC cxx_std_20)

foreach(folder engine topologies train formats cpu gpu cuda opencl devices)
  add_subdirectory(${folder})
endforeach()

if(FASCICLE_PROGRAM OR FASCICLE_TESTS)
  add_subdirectory(studies)
  add_subdirectory(cli)
endif()

if(FASCICLE_PYTHON)
  add_subdirectory(python)
endif()

if(FASCICLE_INSTALL)
  include(cmake/install.cmake)
endif()

if(FASCICLE_TESTS)
  enable_testing()
  foreach(folder tests bench examples)
    add_subdirectory(${folder})
  endforeach()
endif()

if(FASCICLE_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
