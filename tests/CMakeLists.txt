find_package(Catch2 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp support/*.cpp)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE bvpfs_fs bvpfs_pack bvpfs_backends Catch2::Catch2)
target_compile_definitions(unit_tests PRIVATE BVPFS_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
# Test code is mostly Catch macros, which are slow to optimise and gain nothing from it.
target_compile_options(unit_tests PRIVATE -O0)
add_test(NAME unit COMMAND unit_tests)
