option(FASCICLE_ONNX "Read and write ONNX if its schema and protobuf are found" ON)
if(FASCICLE_ONNX)
  find_file(ONNX_SCHEMA onnx/onnx.proto)
  find_program(PROTOC protoc)
  find_path(PROTOBUF_HEADERS google/protobuf/message_lite.h)
  find_library(PROTOBUF_SHARED protobuf-lite)
  find_library(PROTOBUF_STATIC NAMES libprotobuf-lite.a protobuf-lite)
endif()

add_library(fascicle_onnx OBJECT)
fascicle_may_use(fascicle_onnx formats engine topologies)
target_sources(fascicle PRIVATE $<TARGET_OBJECTS:fascicle_onnx>)
if(NOT (FASCICLE_ONNX AND ONNX_SCHEMA AND PROTOC AND PROTOBUF_HEADERS AND PROTOBUF_SHARED))
  message(STATUS "Building without ONNX")
  target_sources(fascicle_onnx PRIVATE absent.cpp)
  return()
endif()

# The schema gets a package of our own, so that its classes cannot clash with those of libonnx in the same process.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(READ ${ONNX_SCHEMA} schema)
string(REPLACE "package onnx;" "package fascicle.onnx_schema;" schema "${schema}")
file(CONFIGURE OUTPUT ${generated}/onnx_schema.proto CONTENT "@schema@" @ONLY)
if(${generated}/onnx_schema.proto IS_NEWER_THAN ${generated}/onnx_schema.pb.cc
    OR ${PROTOC} IS_NEWER_THAN ${generated}/onnx_schema.pb.cc)
  execute_process(COMMAND ${PROTOC} --cpp_out=lite:. onnx_schema.proto
    WORKING_DIRECTORY ${generated} COMMAND_ERROR_IS_FATAL ANY)
endif()
set_source_files_properties(${generated}/onnx_schema.pb.cc PROPERTIES COMPILE_OPTIONS -w)

target_sources(fascicle_onnx PRIVATE
  file/protobuf_read.cpp file/protobuf_write.cpp file/external_data.cpp file/graph.cpp file/tensor.cpp
  file/allowance.cpp file/metadata.cpp
  export/export.cpp export/writer.cpp export/group_values.cpp export/links.cpp export/activations.cpp
  export/formulas.cpp export/encoding.cpp
  import/import.cpp import/row_axes.cpp import/evaluate.cpp import/builder.cpp import/simplify.cpp import/to_network.cpp
  operators/arithmetic.cpp operators/elementwise.cpp operators/layout.cpp operators/resize.cpp operators/products.cpp
  operators/windows.cpp operators/reductions.cpp operators/normalisation.cpp operators/recurrent.cpp
  operators/slide.cpp operators/loop.cpp operators/machine_learning.cpp
  ${generated}/onnx_schema.pb.cc)
target_include_directories(fascicle_onnx SYSTEM PRIVATE ${generated} ${PROTOBUF_HEADERS})
set_target_properties(fascicle_onnx PROPERTIES CXX_VISIBILITY_PRESET hidden UNITY_BUILD_BATCH_SIZE 0)
# This code runs once for a file, and -O3 only slows its build.
target_compile_options(fascicle_onnx PRIVATE $<$<CONFIG:Release>:-O1>)

# A program links protobuf statically, and so has no further library to load when it starts. Debian's static library is
# not position-independent, so a shared library or a Python module cannot.
set(protobuf $<IF:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>,${PROTOBUF_STATIC},${PROTOBUF_SHARED}>)
target_link_libraries(fascicle_onnx INTERFACE ${protobuf})
target_link_libraries(fascicle INTERFACE ${protobuf})
