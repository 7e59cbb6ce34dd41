add_executable(fascicle-format-tests
  ../support/fuzzy_systems.cpp ann_test.cpp
  cases_test.cpp csv_test.cpp data_formats_test.cpp fann_net_test.cpp json_test.cpp models_test.cpp prepare_test.cpp
  encoding_test.cpp fis_test.cpp fuzzy_test.cpp images_test.cpp figure_test.cpp two_classes_test.cpp versions_test.cpp c_test.cpp)
fascicle_may_use(fascicle-format-tests analysis engine formats studies tests)
target_link_libraries(fascicle-format-tests PRIVATE fascicle-test-support fascicle-studies fascicle-samples GTest::gtest_main
  ${LIBSTB} ${CMAKE_DL_LIBS})
gtest_discover_tests(fascicle-format-tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
