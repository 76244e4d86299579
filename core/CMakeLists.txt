pkg_check_modules(codecs REQUIRED IMPORTED_TARGET liblz4 libzstd libdeflate)
find_package(tsl-robin-map REQUIRED)

bvpfs_library(bvpfs_core SUBFOLDERS bvp read)
target_link_libraries(bvpfs_core
  PUBLIC fmt::fmt Threads::Threads nlohmann_json::nlohmann_json PkgConfig::xxhash tsl::robin_map
  PRIVATE PkgConfig::codecs)

# Below -O3, GCC leaves its transposes scalar.
set_source_files_properties(bvp/differences.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

add_subdirectory(formats)
add_subdirectory(pack)
