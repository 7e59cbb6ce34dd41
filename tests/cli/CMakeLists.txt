add_executable(fascicle-cli-tests
  program.cpp small_files.cpp
  ../support/job_logs.cpp jobs_test.cpp
  bench_test.cpp commands_test.cpp drivers_test.cpp faults_test.cpp fuzzy_test.cpp train_test.cpp resume_test.cpp
  images_test.cpp digits_test.cpp unsupervised_test.cpp ranks_test.cpp help_test.cpp writing_test.cpp tables_test.cpp
  fit_test.cpp episodes_test.cpp)
fascicle_may_use(fascicle-cli-tests formats tests)
find_package(nlohmann_json REQUIRED)
target_link_libraries(fascicle-cli-tests PRIVATE fascicle-test-support fascicle-samples GTest::gtest_main
  nlohmann_json::nlohmann_json)
add_dependencies(fascicle-cli-tests fascicle-cli)
gtest_discover_tests(fascicle-cli-tests DISCOVERY_MODE PRE_TEST)
