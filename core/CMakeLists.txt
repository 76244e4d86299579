pkg_check_modules(codecs REQUIRED IMPORTED_TARGET liblz4 libzstd libdeflate)
find_package(tsl-robin-map REQUIRED)

bvpfs_library(bvpfs_core base volume codecs engine select sources sources/bvp pack)
target_link_libraries(bvpfs_core
  PUBLIC fmt::fmt Threads::Threads nlohmann_json::nlohmann_json PkgConfig::xxhash tsl::robin_map
  PRIVATE PkgConfig::codecs)
# Below -O3, GCC leaves their loops scalar.
set_source_files_properties(codecs/differences.cpp pack/downsample.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

find_package(BZip2 REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(imaging REQUIRED IMPORTED_TARGET hdf5 libtiff-4>=4.5)
find_library(TEEM_LIBRARY teem REQUIRED)
find_library(NIFTI_LIBRARY nifti2 REQUIRED)
find_path(NIFTI_INCLUDE_DIR nifti2_io.h PATH_SUFFIXES nifti REQUIRED)

bvpfs_library(bvpfs_formats views imports)
target_include_directories(bvpfs_formats SYSTEM PRIVATE ${NIFTI_INCLUDE_DIR})
target_link_libraries(bvpfs_formats
  PUBLIC bvpfs_core
  PRIVATE BZip2::BZip2 ZLIB::ZLIB PkgConfig::imaging ${TEEM_LIBRARY} ${NIFTI_LIBRARY})
