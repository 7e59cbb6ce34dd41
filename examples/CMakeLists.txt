add_executable(fascicle-demo demo.cpp)
fascicle_may_use(fascicle-demo)
target_link_libraries(fascicle-demo PRIVATE fascicle)
