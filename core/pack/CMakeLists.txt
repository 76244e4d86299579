pkg_check_modules(libdeflate REQUIRED IMPORTED_TARGET libdeflate)

bvpfs_library(bvpfs_pack)
target_link_libraries(bvpfs_pack PUBLIC bvpfs_core PRIVATE PkgConfig::libdeflate)
# Below -O3, GCC leaves its loops scalar.
set_source_files_properties(downsample.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
