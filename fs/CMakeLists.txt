pkg_check_modules(fuse3 REQUIRED IMPORTED_TARGET fuse3 libacl)

bvpfs_library(bvpfs_fs .)
target_link_libraries(bvpfs_fs PUBLIC bvpfs_formats PRIVATE PkgConfig::fuse3)
