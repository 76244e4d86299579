find_package(Boost REQUIRED COMPONENTS program_options)
pkg_check_modules(system REQUIRED IMPORTED_TARGET libcap libsystemd)

file(GLOB sources CONFIGURE_DEPENDS *.cpp bench/*.cpp)
add_executable(bvpfs ${sources})
target_link_libraries(bvpfs PRIVATE bvpfs_fs bvpfs_pack bvpfs_backends Boost::program_options PkgConfig::system)
set_source_files_properties(main.cpp manual.cpp PROPERTIES COMPILE_DEFINITIONS BVPFS_VERSION="${PROJECT_VERSION}")
set_target_properties(bvpfs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(packaging/install.cmake)
include(packaging/debian.cmake)
