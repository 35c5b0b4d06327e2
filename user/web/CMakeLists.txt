# A program of its own, so that the sensor does not link librrd and all that it draws in.
weir_program(weir-report CLI11::CLI11 weir_history lib::rrd)
foreach(asset style.css weir.js)
    weir_embed(weir-report_objects ${CMAKE_CURRENT_SOURCE_DIR}/assets/${asset} ${asset})
endforeach()
