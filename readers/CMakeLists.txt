add_subdirectory(codecs)
add_subdirectory(formats)
add_subdirectory(cf)
add_subdirectory(catalogue)
