find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# A command of several files has a folder.
add_executable(fascicle-cli
  main.cpp command.cpp command_line.cpp arguments.cpp option_values.cpp
  setup.cpp model_file.cpp pick.cpp network_kinds.cpp
  output.cpp data_file.cpp destinations.cpp report.cpp progress.cpp
  devices_command.cpp plan_command.cpp test_command.cpp convert_command.cpp
  fit/fit_command.cpp fit/fit_report.cpp
  run/run_command.cpp run/fuzzy_run.cpp
  train/train_command.cpp train/train_options.cpp train/training_data.cpp train/checkpoint.cpp train/curves.cpp
  train/record.cpp
  faults/faults_command.cpp faults/faults_report.cpp faults/sensitivity_map.cpp
  episodes/episode_setup.cpp episodes/rollout_command.cpp episodes/evolve_command.cpp
  digits/digits_command.cpp digits/digits_report.cpp
  jobs/jobs_command.cpp jobs/jobs_options.cpp jobs/jobs_report.cpp
  bench/bench_command.cpp bench/bench_report.cpp bench/bench_timing.cpp
  pictures/svg.cpp pictures/chart.cpp pictures/surface.cpp pictures/image_grid.cpp pictures/weight_plots.cpp
  mpi/launcher.cpp mpi/mpi_link.cpp mpi/ranks.cpp mpi/rank_device.cpp mpi/sharded_model.cpp)
set_target_properties(fascicle-cli PROPERTIES OUTPUT_NAME fascicle)
fascicle_may_use(fascicle-cli analysis api cli formats studies)
target_link_libraries(fascicle-cli PRIVATE fascicle-studies CLI11::CLI11 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_compile_definitions(fascicle-cli PRIVATE FASCICLE_VERSION="${PROJECT_VERSION}")
# The program parses options and writes reports, and leaves the arithmetic to the library. -O3 only slows its build.
target_compile_options(fascicle-cli PRIVATE $<$<CONFIG:Release>:-O1>)
# This file alone includes CLI11, which is slow to optimise. With options of its own it also stays out of a unity build.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

# Only a module links MPI. The program opens it under a launcher, from its own folder or from this one.
include(GNUInstallDirs)
file(RELATIVE_PATH module_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/fascicle)
target_compile_definitions(fascicle-cli PRIVATE FASCICLE_MODULE_FOLDER="${module_folder}")

option(FASCICLE_MPI "Use MPI if it is found" ON)
if(FASCICLE_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3 COMPONENTS CXX)
endif()
if(FASCICLE_MPI AND MPI_CXX_FOUND)
  add_library(fascicle-mpi MODULE mpi/mpi_module.cpp)
  set_target_properties(fascicle-mpi PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} INSTALL_RPATH_USE_LINK_PATH ON)
  fascicle_may_use(fascicle-mpi cli)
  target_link_libraries(fascicle-mpi PRIVATE MPI::MPI_CXX)
  add_dependencies(fascicle-cli fascicle-mpi)
  if(FASCICLE_INSTALL)
    install(TARGETS fascicle-mpi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/fascicle COMPONENT mpi)
  endif()
endif()
