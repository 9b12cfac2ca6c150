gridstream_component(loader
  SOURCES dataset.cpp describe.cpp engine/arena.cpp engine/chunk_pool.cpp engine/gather.cpp engine/memory_plan.cpp engine/piece_table.cpp engine/sweep.cpp engine/workers.cpp reader.cpp sampling/anchors.cpp sampling/opened_job.cpp sampling/order/epoch_order.cpp sampling/order/schedule.cpp sampling/order/shuffle_plan.cpp sampling/plan.cpp sampling/points.cpp sampling/sampler.cpp sampling/selection.cpp sampling/view.cpp sampling/weights.cpp statistics/cache_summaries.cpp statistics/calibration.cpp statistics/climatology.cpp statistics/statistics_pass.cpp statistics/statistics_store.cpp stream/stream.cpp stream/batch.cpp stream/batch_assembler.cpp stream/inverse.cpp stream/pipeline.cpp stream/ring.cpp stream/state.cpp
  USES config readers gpu
  LIBRARIES TBB::tbb nlohmann_json::nlohmann_json)

if(GRIDSTREAM_SANITIZE MATCHES thread)
  set_property(SOURCE engine/arena.cpp PROPERTY COMPILE_OPTIONS -fno-sanitize=thread -DGRIDSTREAM_THREAD_SANITIZER)
endif()
