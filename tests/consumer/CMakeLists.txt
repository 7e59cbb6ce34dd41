# A user's project, which scripts/release-check builds against the installed library.
cmake_minimum_required(VERSION 3.16)
project(consumer LANGUAGES CXX)

# A project that was written for release 0.1 must still find the library.
find_package(fascicle 0.1 REQUIRED)

find_package(fascicle 0.2 REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE fascicle::fascicle)
