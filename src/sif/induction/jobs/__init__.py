"""The function that each rule of script induction runs, with a module for each phase."""
