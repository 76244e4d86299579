find_package(ZLIB REQUIRED)

bvpfs_library(bvpfs_formats)
target_link_libraries(bvpfs_formats PUBLIC bvpfs_core PRIVATE ZLIB::ZLIB)
