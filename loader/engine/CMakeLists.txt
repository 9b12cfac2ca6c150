gridstream_component(USES readers/catalogue gpu LIBRARIES TBB::tbb)

if(GRIDSTREAM_SANITIZE MATCHES thread)
  set_property(SOURCE arena.cpp PROPERTY COMPILE_OPTIONS -fno-sanitize=thread -DGRIDSTREAM_THREAD_SANITIZER)
endif()
