find_package(Catch2 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp support/*.cpp)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE bvpfs_fs bvpfs_backends Catch2::Catch2)
target_compile_definitions(unit_tests PRIVATE BVPFS_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
# Test code is mostly Catch macros, which are slow to optimise and gain nothing from it.
target_compile_options(unit_tests PRIVATE -O0)
add_test(NAME unit COMMAND unit_tests)

# The tests of the concurrent code alone, for sanitizer builds, which are slow.
add_executable(concurrency_tests EXCLUDE_FROM_ALL
  support/main.cpp support/asset_builder.cpp
  unit/reader_test.cpp unit/chunking_test.cpp unit/lz4s_decode_test.cpp unit/executor_test.cpp unit/store_test.cpp)
target_link_libraries(concurrency_tests PRIVATE bvpfs_backends Catch2::Catch2)
target_compile_definitions(concurrency_tests PRIVATE BVPFS_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_options(concurrency_tests PRIVATE -O0)
