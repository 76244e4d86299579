find_package(Catch2 REQUIRED)

if(BVPFS_ENGINE_ONLY)
  # The tests that need nothing but bvpfs_core. Every file in unit/engine is one.
  set(patterns unit/codec*.cpp unit/lz4s*.cpp unit/engine/*.cpp)
  set(libraries bvpfs_core)
else()
  set(patterns unit/*.cpp unit/engine/*.cpp)
  set(libraries bvpfs_fs bvpfs_backends)
endif()

file(GLOB sources CONFIGURE_DEPENDS ${patterns} support/*.cpp)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE ${libraries} Catch2::Catch2)
target_compile_definitions(unit_tests PRIVATE BVPFS_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
# Test code is mostly Catch macros, which are slow to optimise and gain nothing from it.
target_compile_options(unit_tests PRIVATE -O0)
add_test(NAME unit COMMAND unit_tests)
