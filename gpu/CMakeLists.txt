if(GRIDSTREAM_HAS_CUDA)
  gridstream_component(
    SOURCES cpu/convert.cpp cpu/cpu_device.cpp cuda/cuda_device.cpp cuda/runtime.cpp cuda/trace.cpp format.cpp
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
  set(kernel_flags -fmad=false -Xptxas=-warn-spills,-warn-lmem-usage)
  if(GRIDSTREAM_WERROR)
    list(APPEND kernel_flags -Xptxas=-Werror)
  endif()
  target_compile_options(gridstream_kernel PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${kernel_flags}>")
  if(GRIDSTREAM_DEFAULT_ARCHITECTURES)
    # Code for each generation that this toolkit knows, and PTX of the newest for those to come.
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known)
    set(architectures "")
    foreach(architecture 70 75 80 86 90 100 120)
      if(known MATCHES "sm_${architecture}\n")
        list(APPEND architectures ${architecture}-real)
        set(newest ${architecture})
      endif()
    endforeach()
    set_target_properties(gridstream_kernel PROPERTIES CUDA_ARCHITECTURES "${architectures};${newest}-virtual")
  endif()
  set(GRIDSTREAM_DEVICE_RUNTIME gridstream_kernel PARENT_SCOPE)
else()
  gridstream_component(
    SOURCES cpu/convert.cpp cpu/cpu_device.cpp format.cpp no_cuda.cpp
    USES core
    LIBRARIES hwy::hwy)
endif()

# Lets the compiler turn a choice between two values into a vector select, and vectorise square roots. It
# changes no result.
set_property(SOURCE cpu/convert.cpp PROPERTY COMPILE_OPTIONS -fno-trapping-math -fno-math-errno)
gridstream_hot_sources(cpu/convert.cpp)
