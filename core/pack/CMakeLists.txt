bvpfs_library(bvpfs_pack)
target_link_libraries(bvpfs_pack PUBLIC bvpfs_core)
