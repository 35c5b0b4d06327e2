weir_component(filters lib::fmt lib::pcap)
# host/walk.cpp picks among a few kinds of node, where an indirect jump predicts far worse.
target_compile_options(weir_filters PRIVATE -fno-jump-tables)
