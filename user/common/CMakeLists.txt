weir_component(common fmt::fmt Threads::Threads)
