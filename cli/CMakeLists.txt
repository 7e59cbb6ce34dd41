find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(fascicle-cli
  main.cpp arguments.cpp job.cpp model_file.cpp output.cpp pick.cpp score.cpp chart.cpp
  kinds.cpp portrait.cpp sheet.cpp
  devices_command.cpp
  faults_command.cpp faults_report.cpp
  jobs_command.cpp jobs_options.cpp jobs_report.cpp
  plan_command.cpp
  run_command.cpp fuzzy_run.cpp surface.cpp
  train_command.cpp train_options.cpp training_data.cpp checkpoint.cpp curves.cpp progress.cpp
  test_command.cpp
  convert_command.cpp
  digits_command.cpp digits_report.cpp
  bench_command.cpp bench_timing.cpp)
set_target_properties(fascicle-cli PROPERTIES OUTPUT_NAME fascicle)
fascicle_may_use(fascicle-cli cli studies)
target_link_libraries(fascicle-cli PRIVATE fascicle-studies CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(fascicle-cli PRIVATE FASCICLE_VERSION="${PROJECT_VERSION}")
