# What a wheel holds besides the Python sources: the module, the program, and the libraries that they need.

# The module and the program share one copy of the library. Its own calls stay within it, even where the process has
# other copies of the same templates.
get_target_property(objects fascicle SOURCES)
add_library(fascicle-wheel SHARED ${objects})
target_link_libraries(fascicle-wheel PRIVATE fascicle)
target_link_options(fascicle-wheel PRIVATE LINKER:--exclude-libs,ALL,--no-undefined,-Bsymbolic-functions)
set_target_properties(fascicle-wheel PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS fascicle-wheel RUNTIME_DEPENDENCY_SET needed LIBRARY DESTINATION fascicle/libs)

target_link_libraries(fascicle-python PRIVATE fascicle-wheel)
set_target_properties(fascicle-python PROPERTIES INSTALL_RPATH $ORIGIN/libs)
install(TARGETS fascicle-python RUNTIME_DEPENDENCY_SET needed LIBRARY DESTINATION fascicle)

# The program gets the library through the studies.
set_target_properties(fascicle-studies PROPERTIES INTERFACE_LINK_LIBRARIES fascicle-wheel)
set_target_properties(fascicle-cli PROPERTIES INSTALL_RPATH $ORIGIN/../libs)
install(TARGETS fascicle-cli RUNTIME_DEPENDENCY_SET needed RUNTIME DESTINATION fascicle/bin)
install(FILES _fascicle_command.py DESTINATION .)
# MPI itself is not bundled, because it must match the machine's mpirun.
if(TARGET fascicle-mpi)
  install(TARGETS fascicle-mpi LIBRARY DESTINATION fascicle/bin)
endif()

# A wheel carries the libraries that a bare Linux lacks, and the licences of those and of what is compiled in.
install(RUNTIME_DEPENDENCY_SET needed DESTINATION fascicle/libs
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")

# ship_licence(NAME PATTERN...) ships the first file that matches.
function(ship_licence name)
  file(GLOB found ${ARGN})
  if(found)
    list(GET found 0 found)
    file(REAL_PATH ${found} text)
    install(FILES ${text} DESTINATION ${SKBUILD_METADATA_DIR}/licenses RENAME ${name})
  else()
    message(WARNING "The wheel has no licence text for ${name}: there is no ${ARGN}")
  endif()
endfunction()

foreach(bundled libcli11-dev libcsv-dev libeigen3-dev libfmt-dev libgomp1 libhwy-dev libminizip-dev libonnx-dev
    libprotobuf-dev libstb-dev nlohmann-json3-dev opencl-c-headers zlib1g-dev)
  ship_licence(${bundled} /usr/share/doc/${bundled}/copyright)
endforeach()
foreach(licence Apache-2.0 GPL-3 LGPL-2.1 MPL-2.0)  # which those only refer to
  ship_licence(${licence} /usr/share/common-licenses/${licence})
endforeach()
ship_licence(nanobind ${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/LICENSE)
ship_licence(robin-map ${nanobind_ROOT}/../ext/robin_map/include/tsl/robin_map.h)  # only its headers have it
if(FASCICLE_HAS_CUDA)
  # The second is for a toolkit that was put together from NVIDIA's wheels.
  ship_licence(cuda-runtime ${CUDAToolkit_BIN_DIR}/../EULA.txt
    ${CUDAToolkit_BIN_DIR}/../*/nvidia_cuda_runtime-*.dist-info/licenses/*)
endif()
