weir_component(tui weir_filters weir_history weir_ipc weir_output weir_recorder
               lib::ncurses)
