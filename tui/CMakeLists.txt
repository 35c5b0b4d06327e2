weir_component(tui weir_model PkgConfig::ncurses)
