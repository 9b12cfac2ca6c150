add_subdirectory(output)
add_subdirectory(cache)
add_subdirectory(stitch)
add_subdirectory(synth)
