pkg_check_modules(codecs REQUIRED IMPORTED_TARGET liblz4 libzstd libdeflate)

bvpfs_library(bvpfs_core SUBFOLDERS bvp read)
target_link_libraries(bvpfs_core
  PUBLIC fmt::fmt Threads::Threads nlohmann_json::nlohmann_json PkgConfig::xxhash
  PRIVATE PkgConfig::codecs)

add_subdirectory(formats)
add_subdirectory(pack)
