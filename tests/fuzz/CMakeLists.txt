# Each NAME.cpp becomes the program NAME, and the target fuzz_NAME.
function(bvpfs_fuzzers library)
  foreach(name IN LISTS ARGN)
    add_executable(fuzz_${name} ${name}.cpp)
    set_target_properties(fuzz_${name} PROPERTIES OUTPUT_NAME ${name} DISABLE_PRECOMPILE_HEADERS ON)
    target_link_libraries(fuzz_${name} PRIVATE ${library})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
endfunction()

bvpfs_fuzzers(bvpfs_core codecs lz4s trace)
bvpfs_fuzzers(bvpfs_backends saf zip)
bvpfs_fuzzers(bvpfs_formats import labels manifest)
