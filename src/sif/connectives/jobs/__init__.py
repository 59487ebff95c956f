"""The function that each rule of connective relabeling runs, with a module for each phase."""
