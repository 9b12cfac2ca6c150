add_executable(gridstream_train train.cpp)
gridstream_settings(gridstream_train)
target_link_libraries(gridstream_train PRIVATE gridstream::gridstream)

add_executable(gridstream_mean c/mean.c)
set_target_properties(gridstream_mean PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(gridstream_mean PRIVATE -Wall -Wextra -pedantic-errors)
target_link_libraries(gridstream_mean PRIVATE gridstream::gridstream)
if(GRIDSTREAM_SANITIZE)
  target_link_options(gridstream_mean PRIVATE -fsanitize=${GRIDSTREAM_SANITIZE})
  set_target_properties(gridstream_mean PROPERTIES LINKER_LANGUAGE CXX) # For the sanitizers' C++ runtime.
endif()
