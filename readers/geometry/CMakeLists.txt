gridstream_component(COLD BUT_HOT cell_tree.cpp geometry.cpp areas/voronoi.cpp USES storage
                     LIBRARIES PROJ::proj nanoflann::nanoflann)
