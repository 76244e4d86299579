pkg_check_modules(transport REQUIRED IMPORTED_TARGET libcurl>=7.81 libdeflate zlib)

bvpfs_library(bvpfs_backends . archive file http)
target_link_libraries(bvpfs_backends PUBLIC bvpfs_core PRIVATE PkgConfig::transport)
