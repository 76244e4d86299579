find_package(Boost REQUIRED COMPONENTS program_options)
pkg_check_modules(system REQUIRED IMPORTED_TARGET libcap libsystemd)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cli/*.cpp commands/*.cpp daemon/*.cpp)
add_executable(bvpfs main.cpp ${sources})
target_link_libraries(bvpfs PRIVATE bvpfs_fs bvpfs_backends Boost::program_options PkgConfig::system)
set_source_files_properties(main.cpp cli/manual.cpp PROPERTIES COMPILE_DEFINITIONS BVPFS_VERSION="${PROJECT_VERSION}")
set_target_properties(bvpfs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(packaging/install.cmake)
include(packaging/debian.cmake)
