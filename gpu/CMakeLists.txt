if(GRIDSTREAM_HAS_CUDA)
  gridstream_component(
    SOURCES cpu/convert.cpp cpu/cpu_device.cpp cpu/summary.cpp cuda/cuda_device.cpp cuda/runtime.cpp cuda/trace.cpp
            format.cpp
    USES core
    LIBRARIES hwy::hwy ${CMAKE_DL_LIBS})
  target_include_directories(gridstream_gpu SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})

  # The kernel, the CUDA runtime and the driver: all that tests replace with a stand-in.
  add_library(gridstream_kernel STATIC cuda/context.cpp cuda/kernel.cu)
  target_include_directories(gridstream_kernel PRIVATE ${PROJECT_SOURCE_DIR} ../core/include)
  target_link_libraries(gridstream_kernel PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
  set_target_properties(gridstream_kernel PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_STANDARD 20 CUDA_STANDARD 20
                        CUDA_EXTENSIONS OFF CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)
    # These do not know nvcc's flag. Given as a plain option, it would be followed by the C++ compiler's own default.
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  endif()
  # No fused multiply-add, for equal bits with the CPU; and a warning if the kernel spills to local memory.
  set(kernel_flags -fmad=false -Wno-deprecated-gpu-targets -Xptxas=-warn-spills,-warn-lmem-usage)
  if(GRIDSTREAM_WERROR)
    list(APPEND kernel_flags -Xptxas=-Werror)
  endif()
  target_compile_options(gridstream_kernel PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${kernel_flags}>")
  if(GRIDSTREAM_DEFAULT_ARCHITECTURES)
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known)
    set(generations "")
    foreach(generation 70 75 80 86 90 100 120)
      if(known MATCHES "sm_${generation}\n")
        list(APPEND generations ${generation})
      endif()
    endforeach()
    # Machine code takes about 15 s for each generation. PTX takes 5 s, and the driver compiles it for any later GPU.
    if(GRIDSTREAM_ALL_GPUS)
      list(TRANSFORM generations APPEND -real OUTPUT_VARIABLE machine_code)
      list(GET generations -1 ptx)
    else()
      string(REGEX MATCHALL "[0-9]+-real" machine_code "${CMAKE_CUDA_ARCHITECTURES_NATIVE}")
      list(GET generations 0 ptx)
    endif()
    list(APPEND architectures ${machine_code} ${ptx}-virtual)
    set_target_properties(gridstream_kernel PROPERTIES CUDA_ARCHITECTURES "${architectures}")
  endif()
  set(GRIDSTREAM_DEVICE_RUNTIME gridstream_kernel PARENT_SCOPE)
else()
  gridstream_component(
    SOURCES cpu/convert.cpp cpu/cpu_device.cpp cpu/summary.cpp format.cpp no_cuda.cpp
    USES core
    LIBRARIES hwy::hwy)
endif()

# Lets the compiler turn a choice between two values into a vector select, and vectorise square roots. It
# changes no result.
set_property(SOURCE cpu/convert.cpp cpu/summary.cpp PROPERTY COMPILE_OPTIONS -fno-trapping-math -fno-math-errno)
gridstream_hot_sources(cpu/convert.cpp cpu/summary.cpp)
