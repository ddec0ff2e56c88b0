cmake_minimum_required(VERSION 3.20)
project(react LANGUAGES C)

find_package(Neap 0.1 REQUIRED)

# `require "react"` looks for react.so.
add_library(react MODULE react.c)
set_target_properties(react PROPERTIES PREFIX "")
target_link_libraries(react PRIVATE Neap::extension m)
