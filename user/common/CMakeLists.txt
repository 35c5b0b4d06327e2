weir_component(common lib::fmt lib::utf8proc Threads::Threads)
