# cmake -S examples/libtorch -B out -DCMAKE_PREFIX_PATH="GRIDSTREAM_PREFIX;LIBTORCH_PREFIX" && cmake --build out
cmake_minimum_required(VERSION 3.22)
project(gridstream_libtorch_example LANGUAGES CXX)

find_package(gridstream REQUIRED)
find_package(Torch REQUIRED)

add_executable(train_network train_network.cpp)
target_link_libraries(train_network PRIVATE gridstream::gridstream torch)
