cmake_minimum_required(VERSION 3.20)
project(eddy LANGUAGES C)

find_package(Neap 0.1 REQUIRED)

add_executable(eddy eddy.c)
target_link_libraries(eddy PRIVATE Neap::grid)
