add_executable(fascicle-format-tests
  ../support/compare.cpp ../support/fuzzy_systems.cpp ../support/paths.cpp ../support/random_graphs.cpp
  ../support/random_maps.cpp scratch.cpp ann_test.cpp
  cases_test.cpp csv_test.cpp data_formats_test.cpp fann_net_test.cpp json_test.cpp models_test.cpp prepare_test.cpp
  fis_test.cpp fuzzy_test.cpp images_test.cpp two_classes_test.cpp versions_test.cpp c_test.cpp)
fascicle_may_use(fascicle-format-tests engine formats studies tests)
target_link_libraries(fascicle-format-tests PRIVATE fascicle-studies GTest::gmock GTest::gtest_main ${LIBSTB}
  ${CMAKE_DL_LIBS})
gtest_discover_tests(fascicle-format-tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

# The samples are compiled in, so that the program runs wherever it is copied.
file(GLOB samples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/samples/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${samples})
foreach(sample ${samples})
  cmake_path(GET sample FILENAME name)
  file(READ ${sample} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes ${bytes})
  string(APPEND table "{\"${name}\", \"${bytes}\"sv},\n")
endforeach()
file(CONFIGURE OUTPUT samples.inc CONTENT "${table}")
target_include_directories(fascicle-format-tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
