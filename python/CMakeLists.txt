find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)  # for nanobind's own sources, which are not ours to lint
nanobind_add_module(fascicle-python STABLE_ABI NB_SUPPRESS_WARNINGS
  module.cpp calls.cpp convert.cpp genomes.cpp dlpack.cpp)
set_target_properties(fascicle-python PROPERTIES EXPORT_COMPILE_COMMANDS ON)
fascicle_may_use(fascicle-python python engine formats gpu)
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

if(SKBUILD)
  include(wheel.cmake)
else()
  target_link_libraries(fascicle-python PRIVATE fascicle)
endif()
