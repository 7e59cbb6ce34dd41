# What `cmake --install` and `cpack` deliver: the program, the headers, and the library with its CMake package.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)

# The installed library is a shared one of the same objects. It has the CUDA runtime inside and names its own
# dependencies, so its users need no toolkit and no development package.
get_target_property(objects fascicle SOURCES)
add_library(fascicle-shared SHARED ${objects})
target_link_libraries(fascicle-shared PRIVATE fascicle)
target_link_options(fascicle-shared PRIVATE LINKER:--exclude-libs,ALL)
if(NOT FASCICLE_SANITIZE)  # Clang leaves the sanitizers' runtime to the program
  target_link_options(fascicle-shared PRIVATE LINKER:--no-undefined)
endif()
target_compile_features(fascicle-shared PUBLIC cxx_std_20)
# The public structs grow from one minor version to the next, which breaks the ABI. So the soname has the minor version.
set_target_properties(fascicle-shared PROPERTIES OUTPUT_NAME fascicle EXPORT_NAME fascicle
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

install(TARGETS fascicle-shared EXPORT fascicle INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/fascicle TYPE INCLUDE)
install(DIRECTORY docs/ TYPE DOC)
if(FASCICLE_PROGRAM)
  install(TARGETS fascicle-cli)
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/fascicle)
install(EXPORT fascicle NAMESPACE fascicle:: FILE fascicle-config.cmake DESTINATION ${package})
# Source stays compatible, so a project that asks for an earlier minor version gets this one.
write_basic_package_version_file(package/fascicle-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/fascicle-config-version.cmake DESTINATION ${package})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT unspecified CACHE STRING "The Debian package's maintainer: Name <address>")
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "runs and trains thousands of neural networks at once")
  set(CPACK_DEBIAN_MAIN_DESCRIPTION "The fascicle program, and the C++ library with its headers and CMake package.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)

  # The MPI module is a package of its own, so that the main one does not depend on MPI.
  set(CPACK_DEB_COMPONENT_INSTALL ON)
  set(CPACK_COMPONENTS_ALL main)
  set(CPACK_DEBIAN_MAIN_PACKAGE_NAME fascicle)
  set(CPACK_DEBIAN_MAIN_PACKAGE_SUGGESTS "fascicle-mpi, ocl-icd-libopencl1")
  if(TARGET fascicle-mpi)
    list(APPEND CPACK_COMPONENTS_ALL mpi)
    set(CPACK_DEBIAN_MPI_DESCRIPTION "The module with which the fascicle program shares a job under mpirun.")
    set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "fascicle (= ${PROJECT_VERSION})")
    set(CPACK_DEBIAN_MPI_PACKAGE_RECOMMENDS mpi-default-bin)
  endif()
  include(CPack)
endif()
