gridstream_component(loader
  SOURCES anchors.cpp arena.cpp batch.cpp calibration.cpp chunk_pool.cpp climatology.cpp context.cpp dataset.cpp describe.cpp
          epoch_order.cpp filler.cpp gather.cpp inverse.cpp memory_plan.cpp piece_table.cpp pipeline.cpp
          plan.cpp points.cpp reader.cpp recall.cpp
          ring.cpp sampler.cpp schedule.cpp selection.cpp shuffle_plan.cpp state.cpp statistics_store.cpp stream.cpp
          survey.cpp sweep.cpp view.cpp weights.cpp workers.cpp
  USES config readers gpu
  LIBRARIES TBB::tbb nlohmann_json::nlohmann_json)

if(GRIDSTREAM_SANITIZE MATCHES thread)
  set_property(SOURCE arena.cpp PROPERTY COMPILE_OPTIONS -fno-sanitize=thread -DGRIDSTREAM_THREAD_SANITIZER)
endif()
