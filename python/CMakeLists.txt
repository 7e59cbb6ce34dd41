find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)  # for nanobind's own sources, which are not ours to lint
nanobind_add_module(fascicle-python STABLE_ABI NB_SUPPRESS_WARNINGS
  module.cpp calls.cpp convert.cpp genomes.cpp dlpack.cpp)
set_target_properties(fascicle-python PROPERTIES EXPORT_COMPILE_COMMANDS ON)
fascicle_may_use(fascicle-python python formats gpu)
target_link_libraries(fascicle-python PRIVATE fascicle)
target_compile_definitions(fascicle-python PRIVATE FASCICLE_VERSION="${PROJECT_VERSION}")
# PyTorch and JAX bring a CUDA runtime of their own, which must not be mixed up with ours.
target_link_options(fascicle-python PRIVATE LINKER:--exclude-libs,ALL)

# With links to the sources beside the module, build/python is on PYTHONPATH what the wheel is once installed.
set(package ${CMAKE_CURRENT_BINARY_DIR}/fascicle)
set_target_properties(fascicle-python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS fascicle/*.py fascicle/*.pyi fascicle/py.typed)
foreach(source ${sources})
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

function(ship_licence name pattern)
  file(GLOB found ${pattern})
  if(found)
    file(REAL_PATH ${found} text)
    install(FILES ${text} DESTINATION ${SKBUILD_METADATA_DIR}/licenses RENAME ${name})
  else()
    message(WARNING "The wheel has no licence text for ${name}: there is no ${pattern}")
  endif()
endfunction()

# A wheel carries the libraries that a bare Linux lacks, and the licences of those and of what is compiled in.
if(SKBUILD)
  set_target_properties(fascicle-python PROPERTIES INSTALL_RPATH $ORIGIN/libs)
  install(TARGETS fascicle-python RUNTIME_DEPENDENCY_SET needed LIBRARY DESTINATION fascicle)
  install(RUNTIME_DEPENDENCY_SET needed DESTINATION fascicle/libs
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")

  foreach(bundled libcsv-dev libfmt-dev libgomp1 libhwy-dev libminizip-dev libonnx-dev libprotobuf-dev libstb-dev
      nlohmann-json3-dev zlib1g-dev)
    ship_licence(${bundled} /usr/share/doc/${bundled}/copyright)
  endforeach()
  foreach(licence Apache-2.0 GPL-3 LGPL-2.1)  # which those only refer to
    ship_licence(${licence} /usr/share/common-licenses/${licence})
  endforeach()
  ship_licence(nanobind ${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/LICENSE)
  ship_licence(robin-map ${nanobind_ROOT}/../ext/robin_map/include/tsl/robin_map.h)  # only its headers have it
  if(FASCICLE_HAS_CUDA)
    ship_licence(cuda-runtime ${CUDAToolkit_BIN_DIR}/../EULA.txt)
  endif()
endif()
